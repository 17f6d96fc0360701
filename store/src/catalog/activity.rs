//! What each site has done on each day, to bill from.
//!
//! It lies in the catalog and not with the site's metrics, so that it fills no quota, and no restore takes it back.

use std::{ops::Add as _, time::Duration};

use allot_model::DayRange;
use bson::{Document, doc, oid::ObjectId};
use derive_more::{Add, AddAssign};
use foldhash::HashMap;
use futures::TryStreamExt;
use jiff::{Timestamp, tz::TimeZone};
use mongodb::{Collection, options::UpdateOneModel};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Catalog, record::Lineage};
use crate::{Result, mongo::clock};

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
        let last = format!("batches.{}", self.server);
        while !batch.entries.is_empty() {
            let rest = batch.entries.len().saturating_sub(SITES_PER_COMMAND);
            let update = |((site, day), more): &((Lineage, i64), Activity)| {
                let is_new = doc! {"$ne": [format!("${last}"), batch.number]};
                let Activity { requests, items_written, events, bytes_sent } = *more;
                let figures = [
                    ("requests", requests),
                    ("itemsWritten", items_written),
                    ("events", events),
                    ("bytesSent", bytes_sent),
                ];
                let mut set = doc! {&last: batch.number, "expires": {"$ifNull": ["$expires", clock::date_in(KEPT_FOR)]}};
                for (name, more) in figures {
                    set.insert(name, doc! {"$add": [{"$ifNull": [format!("${name}"), 0_i64]}, {"$cond": [&is_new, more, 0]}]});
                }
                let model = UpdateOneModel::builder().namespace(self.days.namespace()).upsert(true);
                model.filter(doc! {"_id": id(*site, *day)}).update(vec![doc! {"$set": set}]).build()
            };
            let updates = Vec::from_iter(batch.entries[rest..].iter().map(update));
            self.days.client().bulk_write(updates).ordered(false).await?;
            batch.entries.truncate(rest);
        }
        Ok(())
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
