//! Erases the items of a removed collection.

use allot_model::{Database, Prefix};

use crate::Result;
use crate::catalog::{Task, WaitFor};
use crate::mongo::{DataKind, Section};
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
    lock.update(|record| {
        if record.format > 1 {
            record.enqueue(Task::PurgeBaselines { collection: collection.to_owned() });
        }
        record.enqueue_if_lapsed(published, Task::PurgeCollection { collection: collection.to_owned() });
    })
    .await
}

/// Erases a removed collection's baselines. This may be slow even where the items can be dropped at once.
pub(crate) async fn purge_baselines(lock: &JobLock, collection: &str) -> Result<()> {
    let site = lock.current_site().await?;
    lock.delete_all(&site.storage[DataKind::Ledger], Section::Baselines(collection).after(&site.key, None))
        .await
}
