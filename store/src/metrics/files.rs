//! What a metric remembers of the files that were recorded in it, so that no row counts twice.

use allot_model::{DayRange, quoted, refuse};
use bson::doc;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::catalog::Clearing;
use crate::mongo::{DataKind, Growth, Section, clock, mongo_code};
use crate::site::{Site, SiteHandle};

const MAX_ID_BYTES: usize = 64;
/// A note that is there may grow this large on a full site, so that a run can end.
const UNCHECKED_BYTES: usize = 1 << 10;
const SAMPLES_IN_PAGE: i64 = 50;

/// Whoever records the file writes this, and `clearMetric` adds to `cleared`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileNote {
    /// How often it has been written.
    pub version: u32,
    /// The rows that have all been sent.
    pub done: FirstRows,
    /// How many of those were rejected.
    pub rejected: u32,
    /// Rows that may be partly sent.
    pub run: Option<FileRun>,
    /// Rows that were taken out of the metric after they were sent.
    pub cleared: Vec<ClearedRows>,
    /// When the first row was sent, if every row had an id.
    pub ids_since: Option<Timestamp>,
    /// Each run also leaves a note that has only this, `ids_since`, and the days that were cleared since.
    pub sample: Option<EventSample>,
}

/// Some of one run's events, by which another file that has them is known. Each is a number that rises with its time.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct EventSample {
    /// The id of their file.
    pub source: String,
    /// The names of the parts that its events have. Only events with the same can be compared.
    pub parts: Vec<String>,
    /// All of the run's events lie between these.
    pub from: i64,
    pub to: i64,
    /// Says which of them were sampled.
    pub threshold: i64,
    pub events: Vec<i64>,
}

/// Asks for the samples that reach into a span, a page at a time.
#[derive(Deserialize, Serialize)]
pub struct SampleQuery {
    pub from: i64,
    pub to: i64,
    /// The id of the last note of the page before.
    pub after: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct FirstRows {
    pub rows: u64,
    /// A hash of their cells.
    pub digest: String,
}

/// Sends the rows after those that are done, and those that were cleared before it began.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileRun {
    /// Its batches' ids begin with this.
    pub id: String,
    pub began: Timestamp,
    pub up_to: FirstRows,
    pub cleared: Vec<ClearedRows>,
}

/// Those of the first `rows` rows that fall on some days.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct ClearedRows {
    pub rows: u64,
    pub days: DayRange,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct FileLookup {
    /// By MongoDB's clock.
    pub now: Timestamp,
    /// It is of version 0 for an unknown file, and None while servers of format 1 run, when nothing is remembered.
    pub note: Option<FileNote>,
}

/// Where one metric's notes are stored.
pub struct FileNotes {
    handle: SiteHandle,
    metric: String,
    /// None until the metric is defined.
    section: Option<Section<'static>>,
}

impl FileNotes {
    pub fn new(handle: SiteHandle, metric: &str) -> Result<Self> {
        handle.require_admin("keep track of recorded files")?;
        let defined = handle.view().definitions.metrics.get(metric);
        let section = defined.map(|metric| Section::Files(handle.caller().database, metric.key));
        Ok(Self { handle, metric: metric.to_owned(), section })
    }

    fn id(&self, file: &str) -> Result<Option<String>> {
        if file.len() > MAX_ID_BYTES || !file.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            refuse!(BadInput, "A file's id has up to {MAX_ID_BYTES} letters and digits.");
        }
        Ok(self.section.map(|section| section.id(&self.handle.site().key, file)))
    }

    /// The next page of notes, each with its id. It is empty at the end.
    pub async fn samples(&self, query: SampleQuery) -> Result<Vec<(String, FileNote)>> {
        let (Some(section), site) = (self.section, self.handle.site()) else { return Ok(Vec::new()) };
        let mut filter = section.after(&site.key, query.after.as_deref());
        filter.extend(doc! {"sample.from": {"$lte": query.to}, "sample.to": {"$gte": query.from}});
        let find = || site.storage[DataKind::Ledger].find(filter.clone()).sort(doc! {"_id": 1});
        let _permit = site.load.query(Some(self.handle.account()), SAMPLES_IN_PAGE as usize).await?;
        let mut found = site.storage.cluster.read(|| find().limit(SAMPLES_IN_PAGE)).await?;
        let mut notes = Vec::new();
        while let Some(stored) = found.try_next().await? {
            self.handle.spend(stored.as_bytes().len())?;
            let id = section.name(&site.key, stored.get_str("_id")?).to_owned();
            notes.push((id, bson::deserialize_from_slice(stored.as_bytes())?));
        }
        Ok(notes)
    }

    pub async fn read(&self, file: &str) -> Result<FileLookup> {
        let note = match &self.id(file)? {
            _ if !self.handle.store().catalog.is_upgraded().await? => None,
            None => Some(FileNote::default()),
            Some(id) => {
                let storage = &self.handle.site().storage;
                let stored =
                    storage.cluster.read(|| storage[DataKind::Ledger].find_one(doc! {"_id": id})).await?;
                let note =
                    stored.map(|stored| bson::deserialize_from_slice(stored.as_bytes())).transpose()?;
                Some(note.unwrap_or_default())
            }
        };
        Ok(FileLookup { now: clock::now(), note })
    }

    /// Refuses a note whose `version` is not the stored one.
    pub async fn write(self, file: &str, note: FileNote) -> Result<()> {
        let Some(id) = self.id(file)? else {
            refuse!(NotFound, "There is no metric {}.", quoted(&self.metric))
        };
        let version = note.version;
        let Ok(stored) =
            bson::serialize_to_raw_document_buf(&FileNote { version: version.saturating_add(1), ..note })
        else {
            refuse!(BadInput, "A count of rows must fit 63 bits.");
        };
        self.handle.upgrade("Keeping track of a file").await?;
        if version == 0 || stored.as_bytes().len() > UNCHECKED_BYTES {
            let mut growth = Growth::default();
            growth.count(Some(0), Some(stored.as_bytes().len()));
            self.handle.site().check_quota_for(growth, self.handle.caller().role).await?;
        }
        let write = move |site: std::sync::Arc<Site>| async move {
            let unchanged = doc! {"_id": id, "version": i64::from(version)};
            match site.storage[DataKind::Ledger].replace_one(unchanged, stored).upsert(version == 0).await {
                Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => Ok(false),
                written => Ok(written.map(|written| written.matched_count == 1 || version == 0)?),
            }
        };
        if !self.handle.write(write).await? {
            refuse!(Conflict, "The file's note has changed. Read it again.");
        }
        Ok(())
    }
}

/// Tells every file's note that its rows on the cleared days may count again.
pub(super) async fn note_clearing(site: &Site, clearing: &Clearing) -> Result<()> {
    let notes = Section::Files(clearing.database, clearing.metric).after(&site.key, None);
    let rows = doc! {"$ifNull": ["$run.upTo.rows", "$done.rows"]};
    let cleared = doc! {"rows": rows, "days": bson::serialize_to_bson(&clearing.days)?};
    let update = doc! {"$set": {"version": {"$add": ["$version", 1]}, "cleared": {"$setUnion": ["$cleared", [cleared]]}}};
    site.storage[DataKind::Ledger].update_many(notes, vec![update]).await?;
    Ok(())
}
