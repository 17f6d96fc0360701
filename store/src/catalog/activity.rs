//! What each site has done on each day, to bill from.
//!
//! It lies in the catalog and not with the site's metrics, so that it fills no quota, and no restore takes it back.

use std::{ops::Add as _, time::Duration};

use allot_model::DayRange;
use bson::{Bson, Document, RawArrayBuf, RawDocumentBuf, doc, oid::ObjectId, raw::CString, rawdoc};
use derive_more::{Add, AddAssign};
use foldhash::HashMap;
use futures::TryStreamExt;
use jiff::{Timestamp, tz::TimeZone};
use mongodb::Collection;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Catalog, record::Lineage};
use crate::mongo::{clock, mongo_code};
use crate::{Error, Result};

const KEPT_FOR: Duration = Duration::from_hours(800 * 24);
const SITES_PER_COMMAND: usize = 1000;

#[derive(Add, AddAssign, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub requests: i64,
    pub items_written: i64,
    pub events: i64,
    pub bytes_sent: i64,
}

/// By site and [`utc_day`].
pub(crate) type Activities = HashMap<(Lineage, i64), Activity>;

pub(crate) fn utc_day(instant: Timestamp) -> i64 {
    instant.as_second().div_euclid(86_400)
}

pub struct ActivityLog {
    days: Collection<Document>,
    /// Each document notes the last batch that it got from each server, so one that is sent again counts once.
    server: ObjectId,
    unstored: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    number: i64,
    entries: Vec<((Lineage, i64), Activity)>,
}

impl ActivityLog {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        Self {
            days: catalog.database.collection("activity"),
            server: ObjectId::new(),
            unstored: Mutex::default(),
        }
    }

    /// Stores what an earlier call has left, and then what `take` gives.
    pub(crate) async fn add(&self, take: impl FnOnce() -> Activities) -> Result<()> {
        let mut batch = self.unstored.lock().await;
        self.store(&mut batch).await?;
        *batch = Batch { number: batch.number + 1, entries: take().into_iter().collect() };
        self.store(&mut batch).await
    }

    async fn store(&self, batch: &mut Batch) -> Result<()> {
        while !batch.entries.is_empty() {
            let rest = batch.entries.len().saturating_sub(SITES_PER_COMMAND);
            // A document that has this batch already, or that another server has just made, refuses the upsert.
            if !self.update(&batch.entries[rest..], batch.number, true).await? {
                self.update(&batch.entries[rest..], batch.number, false).await?;
            }
            batch.entries.truncate(rest);
        }
        Ok(())
    }

    /// Adds to the documents that lack the batch. False if an upsert met a duplicate.
    async fn update(&self, entries: &[((Lineage, i64), Activity)], batch: i64, upsert: bool) -> Result<bool> {
        let (last, expires) =
            (CString::try_from(format!("batches.{}", self.server))?, clock::date_in(KEPT_FOR));
        let update = |&((site, day), Activity { requests, items_written, events, bytes_sent })| {
            let (mut filter, mut set) = (rawdoc! {"_id": id(site, day)}, RawDocumentBuf::new());
            filter.append(&last, rawdoc! {"$ne": batch});
            set.append(&last, batch);
            let more = rawdoc! {"requests": requests, "itemsWritten": items_written, "events": events, "bytesSent": bytes_sent};
            rawdoc! {"q": filter, "u": {"$inc": more, "$set": set, "$setOnInsert": {"expires": expires}}, "upsert": upsert}
        };
        let updates = RawArrayBuf::from_iter(entries.iter().map(update));
        let command = rawdoc! {"update": self.days.name(), "updates": updates, "ordered": false, "writeConcern": {"w": "majority"}};
        let reply = self.days.client().database(&self.days.namespace().db).run_raw_command(command).await?;
        let mut refusals = reply.get_array("writeErrors").into_iter().flatten().filter_map(Bson::as_document);
        let is_fault = |it: &Document| it.get_i32("code").ok() != Some(mongo_code::DUPLICATE_KEY);
        if reply.contains_key("writeConcernError") || refusals.any(is_fault) {
            return Err(Error::unavailable());
        }
        Ok(!reply.contains_key("writeErrors"))
    }

    pub async fn sum(&self, site: Lineage, days: DayRange) -> Result<Activity> {
        let day = |date: jiff::civil::Date| TimeZone::UTC.to_timestamp(date.into()).map_or(i64::MAX, utc_day);
        let range = doc! {"_id": {"$gte": id(site, day(days.from)), "$lte": id(site, day(days.to))}};
        let found: Vec<_> = self.days.clone_with_type::<Activity>().find(range).await?.try_collect().await?;
        Ok(found.into_iter().fold(Activity::default(), Activity::add))
    }

    pub(crate) async fn forget_site(&self, site: Lineage) -> Result<()> {
        self.days.delete_many(doc! {"_id": {"$gte": id(site, 0), "$lte": id(site, i64::MAX)}}).await?;
        Ok(())
    }
}

fn id(site: Lineage, day: i64) -> String {
    format!("{site}@{:07}", day.clamp(0, 9_999_999))
}
