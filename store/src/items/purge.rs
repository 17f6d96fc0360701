//! Erases the items of a removed collection.

use super::Prefix;
use crate::{
    Database, Result,
    catalog::Awaited,
    jobs::{Lock, Task},
    ledger::Section,
};

pub(crate) async fn purge(lock: &Lock, collection: &str) -> Result<()> {
    let published = lock.publish(Awaited::Everything).await?;
    let site = lock.current_site().await?;
    for database in Database::BOTH {
        let shelf = site.home.items(database, collection);
        if site.home.is_dedicated() {
            (*shelf).drop().await?;
        } else {
            lock.delete_all(&shelf, Prefix { site: &site.key, database, collection }.range()).await?;
        }
    }
    lock.amend(|record| {
        if record.format > 1 {
            record.owe(Task::PurgeBaselines { collection: collection.to_owned() });
        }
        record.owe_after(published, Task::PurgeCollection { collection: collection.to_owned() });
        Ok(())
    })
    .await
}

/// A job of its own, since it may be slow even where the items go at once.
pub(crate) async fn purge_baselines(lock: &Lock, collection: &str) -> Result<()> {
    let site = lock.current_site().await?;
    lock.delete_all(&site.home.ledger, Section::Baselines(collection).after(&site.key, None)).await
}
