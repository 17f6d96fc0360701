//! What a metric remembers of the files that were recorded in it, so that no row counts twice.

use allot_model::{DayRange, quoted, refuse};
use bson::doc;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::catalog::Clearing;
use crate::mongo::{DataKind, Growth, Section, clock, mongo_code};
use crate::site::{Site, SiteHandle};

const MAX_ID_BYTES: usize = 64;
/// A note that is there may grow this large on a full site, so that a run can end.
const UNCHECKED_BYTES: usize = 1 << 10;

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
    /// In a note that only marks some events as recorded, the id of the file that they came from.
    pub source: Option<String>,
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

/// Where the note of one file is stored.
pub struct RecordedFile {
    handle: SiteHandle,
    metric: String,
    /// None until the metric is defined.
    id: Option<String>,
}

impl RecordedFile {
    pub fn new(handle: SiteHandle, metric: &str, file: &str) -> Result<Self> {
        handle.require_admin("keep track of recorded files")?;
        if file.len() > MAX_ID_BYTES || !file.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            refuse!(BadInput, "A file's id has up to {MAX_ID_BYTES} letters and digits.");
        }
        let (site, database) = (handle.site(), handle.caller().database);
        let defined = site.definitions.metrics.get(metric);
        let id = defined.map(|metric| Section::Files(database, metric.key).id(&site.key, file));
        Ok(Self { handle, metric: metric.to_owned(), id })
    }

    pub async fn read(&self) -> Result<FileLookup> {
        let note = match &self.id {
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
    pub async fn write(self, note: FileNote) -> Result<()> {
        let Some(id) = self.id else { refuse!(NotFound, "There is no metric {}.", quoted(&self.metric)) };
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
