//! Builds a dedicated site's custom indexes, and drops the indexes that it no longer needs.
//!
//! An index is built first and defined second, and dropped in the reverse order, so no query names one that
//! is missing. Whatever a dying server leaves in between, [`prune_indexes`] drops.

use std::sync::Arc;

use crate::{
    Code, Database, Error, Result, SiteRecord, Store,
    catalog::Awaited,
    definitions::{Collection, CustomIndex},
    error::mongo_code,
    items::{Direction, index},
    jobs::{Lock, Task},
    refuse,
};

impl Store {
    /// Returns once the index is built, with the collection that then has it.
    pub async fn create_index(
        self: &Arc<Self>,
        id: &str,
        collection: &str,
        keys: &[(String, Direction)],
        unique: bool,
    ) -> Result<(Arc<Collection>, CustomIndex)> {
        let site = self.existing_site(id).await?;
        let collection = site.definitions.collection(collection)?;
        let (key, index) = (collection.key.clone(), collection.new_index(keys, unique)?);
        let store = self.clone();
        let create = async move {
            let lock = store.lock(&site.id).await?;
            let begin = |record: &mut SiteRecord| {
                record.with_index(&key, &index)?;
                Ok((record.owe(Task::PruneIndexes { collection: key.clone() }), record.clone()))
            };
            let (job, site) = lock.amend(begin).await?;
            let built = build(&lock, &site, &key, &index).await;
            lock.finish(job, || prune_indexes(&lock, &key)).await?;
            Ok((built?, index))
        };
        self.tasks.spawn(create).await?
    }

    /// False if the collection has no such index.
    pub async fn remove_index(self: &Arc<Self>, id: &str, collection: &str, name: &str) -> Result<bool> {
        let site = self.existing_site(id).await?;
        let key = site.definitions.collection(collection)?.key.clone();
        let (store, name) = (self.clone(), name.to_owned());
        let remove = async move {
            let lock = store.lock(&site.id).await?;
            let remove = |record: &mut SiteRecord| {
                let mut collection = Arc::unwrap_or_clone(record.collection_by_key(&key)?);
                let removed = collection.indexes.extract_if(.., |index| index.name == name).count();
                record.definitions.put(collection);
                Ok((record.owe(Task::PruneIndexes { collection: key.clone() }), removed > 0))
            };
            let (job, existed) = lock.amend(remove).await?;
            lock.finish(job, || prune_indexes(&lock, &key)).await.and(Ok(existed))
        };
        self.tasks.spawn(remove).await?
    }
}

impl SiteRecord {
    fn with_index(&self, key: &str, index: &CustomIndex) -> Result<Collection> {
        if self.placement.pool.is_some() {
            refuse!(BadInput, "{} is on shared storage. Move it to dedicated storage first.", self.id);
        }
        self.collection_by_key(key)?.with_index(index)
    }
}

async fn build(lock: &Lock, site: &SiteRecord, key: &str, index: &CustomIndex) -> Result<Arc<Collection>> {
    let (home, collection) = (lock.store.home(&site.placement, &site.key)?, site.collection_by_key(key)?);
    home.cluster.reach().await?;
    home.prepare_collection(&collection).await?;
    for database in Database::BOTH {
        let refused = |error| match mongo_code::of(&error) {
            Some(mongo_code::DUPLICATE_KEY) => Code::AlreadyExists.because(format!(
                "The index cannot be unique, because two {database} items of {} agree in all of its keys.",
                collection.name
            )),
            _ => Error::from(error),
        };
        home.items(database, key).build_indexes(index::of_custom(index)).await.map_err(refused)?;
    }
    let define = |record: &mut SiteRecord| {
        let collection = record.with_index(key, index)?;
        Ok(record.definitions.put(collection))
    };
    lock.amend(define).await
}

/// Drops the slots' and the custom indexes that a collection has in MongoDB, but not in its definition.
pub(crate) async fn prune_indexes(lock: &Lock, key: &str) -> Result<()> {
    let site = lock.record().await?;
    lock.publish(Awaited::Everything).await?;
    let (home, collection) = (lock.store.home(&site.placement, &site.key)?, site.collection_by_key(key)?);
    for database in Database::BOTH.into_iter().filter(|_| home.is_dedicated()) {
        let shelf = home.items(database, key);
        let names = match shelf.list_index_names().await {
            Err(error) if mongo_code::of(&error) == Some(mongo_code::NAMESPACE_NOT_FOUND) => continue,
            names => names?,
        };
        // Had the lock been lost, the list might hold a successor's new index.
        lock.confirm().await?;
        for name in names.into_iter().filter(|name| index::is_unused(name, &collection)) {
            shelf.drop_index(name).await?;
        }
    }
    Ok(())
}
