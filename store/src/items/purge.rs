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
    lock.delete_all(&site.home.ledger, Section::Baselines(collection).after(&site.key, None)).await?;
    lock.repeat_if_excused(published, Task::PurgeCollection { collection: collection.to_owned() }).await
}
