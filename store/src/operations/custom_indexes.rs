//! Builds a dedicated site's custom indexes, and drops the indexes that it no longer needs.
//!
//! An index is built first and defined second, and dropped in the reverse order, so no query names one that
//! is missing. Whatever a dying server leaves in between, [`prune_indexes`] drops.

use std::sync::Arc;

use allot_model::{Collection, CompoundIndex, Database, Direction, refuse};

use super::runner::lock_changes;
use crate::catalog::{SiteRecord, Task, WaitFor};
use crate::mongo::{indexes, mongo_code};
use crate::site::{JobLock, Store};
use crate::{Error, Result, error};

/// Returns once the index is built, with the collection that then has it.
pub async fn create_index(
    store: &Arc<Store>,
    id: &str,
    collection: &str,
    keys: &[(String, Direction)],
    unique: bool,
) -> Result<(Arc<Collection>, CompoundIndex)> {
    let site = store.catalog.existing_site(id).await?;
    let collection = site.definitions.collection(collection)?;
    let (key, index) = (collection.key.clone(), collection.new_index(keys, unique)?);
    let create = async move |store: Arc<Store>| {
        let lock = lock_changes(&store, &site.id).await?;
        let begin = |record: &mut SiteRecord| {
            with_index(record, &key, &index)?;
            Ok((record.enqueue(Task::PruneIndexes { collection: key.clone() }), record.clone()))
        };
        let (job, site) = lock.amend(begin).await?;
        let built = build(&lock, &site, &key, &index).await;
        lock.finish(job, || prune_indexes(&lock, &key)).await?;
        Ok((built?, index))
    };
    store.run_to_end(create).await
}

/// False if the collection has no such index.
pub async fn remove_index(store: &Arc<Store>, id: &str, collection: &str, name: &str) -> Result<bool> {
    let site = store.catalog.existing_site(id).await?;
    let key = site.definitions.collection(collection)?.key.clone();
    let name = name.to_owned();
    let remove = async move |store: Arc<Store>| {
        let lock = lock_changes(&store, &site.id).await?;
        let remove = |record: &mut SiteRecord| {
            let mut collection = Arc::unwrap_or_clone(record.collection_by_key(&key)?);
            let removed =
                collection.indexes.extract_if(.., |index| !index.is_key && index.name == name).count();
            record.definitions.put(collection);
            Ok((record.enqueue(Task::PruneIndexes { collection: key.clone() }), removed > 0))
        };
        let (job, existed) = lock.amend(remove).await?;
        lock.finish(job, || prune_indexes(&lock, &key)).await.and(Ok(existed))
    };
    store.run_to_end(remove).await
}

fn with_index(site: &SiteRecord, key: &str, index: &CompoundIndex) -> Result<Collection> {
    if site.placement.pool.is_some() {
        refuse!(BadInput, "{} is on shared storage. Move it to dedicated storage first.", site.id);
    }
    Ok(site.collection_by_key(key)?.with_index(index)?)
}

async fn build(
    lock: &JobLock,
    site: &SiteRecord,
    key: &str,
    index: &CompoundIndex,
) -> Result<Arc<Collection>> {
    let (storage, collection) =
        (lock.store.clusters.storage(&site.placement, &site.key)?, site.collection_by_key(key)?);
    storage.cluster.reach().await?;
    storage.prepare_collection(&collection).await?;
    for database in Database::BOTH {
        let refused = |error| match mongo_code::of(&error) {
            Some(mongo_code::DUPLICATE_KEY) => error!(
                AlreadyExists,
                "The index cannot be unique, because two {database} items of {} agree in all of its keys.",
                collection.name
            ),
            _ => Error::from(error),
        };
        storage
            .items(database, key)
            .build_indexes(indexes::of_custom(&collection, index))
            .await
            .map_err(refused)?;
    }
    let define = |record: &mut SiteRecord| {
        let collection = with_index(record, key, index)?;
        Ok(record.definitions.put(collection))
    };
    lock.amend(define).await
}

/// Drops the slots' and the custom indexes that a collection has in MongoDB, but not in its definition.
pub(crate) async fn prune_indexes(lock: &JobLock, key: &str) -> Result<()> {
    let site = lock.record().await?;
    lock.publish(WaitFor::Everything).await?;
    let (storage, collection) =
        (lock.store.clusters.storage(&site.placement, &site.key)?, site.collection_by_key(key)?);
    for database in Database::BOTH.into_iter().filter(|_| storage.is_dedicated()) {
        let physical = storage.items(database, key);
        let names = match physical.list_index_names().await {
            Err(error) if mongo_code::of(&error) == Some(mongo_code::NAMESPACE_NOT_FOUND) => continue,
            names => names?,
        };
        // Had the lock been lost, the list might hold a successor's new index.
        lock.confirm().await?;
        for name in names.into_iter().filter(|name| indexes::is_unused(name, &collection)) {
            physical.drop_index(name).await?;
        }
    }
    Ok(())
}
