//! The jobs that erase a removed metric, and the months that `keepMonths` has outlived.

use bson::{DateTime, doc};
use futures::TryStreamExt;
use itertools::Itertools;

use super::{
    calendar::{Month, start_of, today},
    layout::{MetricPrefix, MonthKey, Sheet, within},
};
use crate::{
    Database, Result, Site, SiteRecord,
    catalog::Awaited,
    jobs::{Lock, Task},
};

const IDS_PER_DELETE: usize = 1000;

impl SiteRecord {
    /// Call this when the metrics' `keepMonths` may have changed, as in a site that starts with another's metrics.
    pub(crate) fn schedule_expiry(&mut self) {
        self.jobs.retain(|job| job.task != Task::ExpireMonths);
        if self.definitions.metrics.iter().any(|metric| metric.keep_months.is_some()) {
            self.owe(Task::ExpireMonths);
        }
    }
}

pub(crate) async fn metric(lock: &Lock, metric: u32) -> Result<()> {
    let published = lock.publish(Awaited::Everything).await?;
    let site = lock.current_site().await?;
    for database in Database::BOTH {
        let ids = doc! { "_id": within(MetricPrefix::new(&site.key, database, metric).ids("")) };
        // The inbox first, so that no fold can follow the purge of the splits.
        lock.delete_all(&site.home.inbox, ids.clone()).await?;
        lock.delete_all(&site.home.splits, ids).await?;
    }
    lock.repeat_if_excused(published, Task::PurgeMetric { metric }).await
}

/// Reads already leave such months out. This frees their space, and comes back when the next month begins.
pub(crate) async fn expired_months(lock: &Lock) -> Result<()> {
    // Waiting for every server also makes sure that this one has the newest `keepMonths`.
    lock.publish(Awaited::Everything).await?;
    let site = lock.current_site().await?;
    let today = today(&site.zone);
    for (metric, database) in site.definitions.metrics.iter().cartesian_product(Database::BOTH).collect_vec()
    {
        if let Some(oldest) = metric.oldest_kept(today) {
            lock.current_site().await?;
            erase_before(&site, &MetricPrefix::new(&site.key, database, metric.key), oldest).await?;
        }
    }
    let due = DateTime::from_millis(start_of(Month::of(today).plus(1).date(1), &site.zone)?.as_millisecond());
    lock.amend(|record| {
        let needed = record.definitions.metrics.iter().any(|metric| metric.keep_months.is_some());
        if needed && !record.jobs.iter().any(|job| job.task == Task::ExpireMonths && job.due == due) {
            record.owe_from(due, Task::ExpireMonths);
        }
        Ok(())
    })
    .await
}

async fn erase_before(site: &Site, metric: &MetricPrefix, oldest: Month) -> Result<()> {
    let splits = &site.home.splits;
    let mut stored =
        splits.find(doc! { "_id": within(metric.ids("")) }).projection(doc! { "_id": 1 }).await?;
    let (mut heads, mut others) = (Vec::new(), Vec::new());
    while let Some(split) = stored.try_next().await? {
        let id = split.get_str("_id")?;
        match MonthKey::of_id(id).filter(|key| key.month < oldest) {
            Some(key) if key.sheet == Sheet::TOTALS => heads.push(id.to_owned()),
            Some(_) => others.push(id.to_owned()),
            None => {}
        }
    }
    // A month ends with its head: whatever is left of it is then neither read nor added to.
    for ids in heads.chunks(IDS_PER_DELETE).chain(others.chunks(IDS_PER_DELETE)) {
        splits.delete_many(doc! { "_id": { "$in": ids } }).await?;
    }
    Ok(())
}
