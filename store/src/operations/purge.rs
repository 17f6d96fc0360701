//! Erases the items of a removed collection, and what was stored about them.

use allot_model::{Database, Prefix};
use bson::doc;

use crate::Result;
use crate::catalog::{Task, WaitFor};
use crate::items::journal::names_after;
use crate::mongo::{DataKind, Section, clock};
use crate::site::JobLock;

pub(crate) async fn purge(lock: &JobLock, collection: &str) -> Result<()> {
    let published = lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    for database in Database::BOTH {
        let physical = site.storage.items(database, collection);
        if site.storage.is_dedicated() {
            (*physical).drop().await?;
        } else {
            lock.delete_all(&physical, Prefix { site: &site.key, database, collection }.range()).await?;
        }
    }
    let has_history = lock.store.catalog.is_upgraded().await?;
    lock.update(|record| {
        if has_history {
            record.enqueue(Task::TrimHistory { collection: collection.to_owned() });
        }
        if record.format > 1 {
            record.enqueue(Task::PurgeBaselines { collection: collection.to_owned() });
        }
        record.enqueue_if_lapsed(published, Task::PurgeCollection { collection: collection.to_owned() });
    })
    .await
}

/// Erases the versions that a collection no longer keeps, and has the others expire sooner.
pub(crate) async fn trim_history(lock: &JobLock, collection: &str) -> Result<()> {
    lock.publish(WaitFor::Everything).await?;
    // A restore that has begun still needs its versions.
    lock.await_bulk_writes().await?;
    let site = lock.current_site().await?;
    let kept = site.definitions.collection_by_key(collection).map(|it| it.history.duration());
    let (history, first) =
        (&site.storage[DataKind::History], kept.map(|kept| names_after(clock::now() - kept)));
    for section in Database::BOTH.map(|database| Section::Versions(database, collection)) {
        lock.delete_all(history, section.between(&site.key, None, first.as_deref())).await?;
        let expires =
            doc! {"$min": ["$expires", {"$add": ["$until", kept.unwrap_or_default().as_millis() as i64]}]};
        let hasten = |batch| history.update_many(batch, vec![doc! {"$set": {"expires": &expires}}]);
        lock.in_batches(history, section.after(&site.key, None), hasten).await?;
    }
    Ok(())
}

/// Erases a removed collection's baselines. This may be slow even where the items can be dropped at once.
pub(crate) async fn purge_baselines(lock: &JobLock, collection: &str) -> Result<()> {
    let site = lock.current_site().await?;
    lock.delete_all(&site.storage[DataKind::Ledger], Section::Baselines(collection).after(&site.key, None))
        .await
}
