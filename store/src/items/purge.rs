//! Erases the items of a removed collection.

use super::Prefix;
use crate::{
    Database, Result,
    catalog::Awaited,
    jobs::{Lock, Task},
    placement::Home,
};

pub(crate) async fn purge(lock: &Lock, collection: &str) -> Result<()> {
    let published = lock.publish(Awaited::Everything).await?;
    let site = lock.store.site(&lock.site).await?;
    erase(&site.home, &site.key, collection).await?;
    lock.repeat_if_excused(published, Task::PurgeCollection { collection: collection.to_owned() }).await
}

/// Erases a collection's items from both databases.
pub(crate) async fn erase(home: &Home, site: &str, collection: &str) -> Result<()> {
    for database in Database::BOTH {
        let shelf = home.items(database, collection);
        if home.is_dedicated() {
            (*shelf).drop().await?;
        } else {
            shelf.delete_many(Prefix { site, database, collection }.range()).await?;
        }
    }
    Ok(())
}
