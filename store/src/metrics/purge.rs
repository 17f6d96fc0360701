//! The jobs that erase a removed metric, and the months that `keepMonths` has outlived.

use allot_model::{Database, Month, start_of};
use bson::{DateTime, doc};
use futures::TryStreamExt;
use itertools::Itertools;

use super::layout::{MetricPrefix, MonthKey, Sheet, within};
use crate::Result;
use crate::catalog::{Task, WaitFor};
use crate::mongo::{DataKind, IDS_PER_COMMAND, Section};
use crate::site::{JobLock, Site};

pub(crate) async fn purge_metric(lock: &JobLock, metric: u32) -> Result<()> {
    let published = lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    for database in Database::BOTH {
        let ids = doc! { "_id": within(MetricPrefix::new(&site.key, database, metric).ids("")) };
        // The inbox first, so that no fold can follow the purge of the splits.
        lock.delete_all(&site.storage[DataKind::Inbox], ids.clone()).await?;
        lock.delete_all(&site.storage[DataKind::Splits], ids).await?;
        let files = Section::Files(database, metric).after(&site.key, None);
        lock.delete_all(&site.storage[DataKind::Ledger], files).await?;
    }
    lock.repeat_if_lapsed(published, Task::PurgeMetric { metric }).await
}

/// Reads already leave such months out. This frees their space, and comes back when the next month begins.
pub(crate) async fn purge_expired_months(lock: &JobLock) -> Result<()> {
    // Waiting for every server also makes sure that this one has the newest `keepMonths`.
    lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    let today = site.today();
    for (metric, database) in site.definitions.metrics.iter().cartesian_product(Database::BOTH).collect_vec()
    {
        if let Some(oldest) = metric.oldest_kept(today) {
            lock.current_site().await?;
            erase_before(&site, &MetricPrefix::new(&site.key, database, metric.key), oldest).await?;
        }
    }
    let due = DateTime::from_millis(start_of(Month::of(today).plus(1).date(1), &site.zone)?.as_millisecond());
    lock.update(|record| {
        let needed = record.definitions.metrics.iter().any(|metric| metric.keep_months.is_some());
        if needed && !record.jobs.iter().any(|job| job.task == Task::ExpireMonths && job.due == due) {
            record.enqueue_at(due, Task::ExpireMonths);
        }
    })
    .await
}

async fn erase_before(site: &Site, metric: &MetricPrefix, oldest: Month) -> Result<()> {
    let splits = &site.storage[DataKind::Splits];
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
    for ids in heads.chunks(IDS_PER_COMMAND).chain(others.chunks(IDS_PER_COMMAND)) {
        splits.delete_many(doc! { "_id": { "$in": ids } }).await?;
    }
    Ok(())
}
