//! The jobs that bring stored items to a changed definition.
//!
//! A change that stored items might not fit is first enforced on writes, then brought to the stored items,
//! and only then shown. So whenever a server dies, callers see the old definition or the new one, whole.

use std::sync::Arc;

use allot_model::{Collection, Database, DefinitionLimits, Draft, Item, OnRemove, Role, quoted};

use super::custom_indexes::prune_indexes;
use crate::catalog::{SiteRecord, Task, WaitFor};
use crate::items::{Partition, WriteAction};
use crate::site::JobLock;
use crate::{Error, Result};

/// Takes a collection to its next definition, or back to its present one if an item cannot follow.
pub(crate) async fn alter(lock: &JobLock, key: &str) -> Result<Arc<Collection>> {
    let changed = take_to_next(lock, key).await?;
    let is_shared = lock.record().await?.placement.pool.is_some();
    let allowed = DefinitionLimits { limits: &lock.store.limits, is_shared, is_upgraded: true };
    if changed.with_slots_filled(allowed).is_none() {
        return Ok(changed);
    }
    // Some indexes had no room beside those that they replace, which no server reads any more.
    let begin = |record: &mut SiteRecord| {
        let current = record.collection_by_key(key)?;
        let next = current.with_slots_filled(allowed).map(Box::new);
        Ok(record.definitions.put(Collection { next, ..(*current).clone() }))
    };
    lock.amend(begin).await?;
    take_to_next(lock, key).await
}

async fn take_to_next(lock: &JobLock, key: &str) -> Result<Arc<Collection>> {
    let published = lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    if site.storage.is_dedicated() {
        // Drops the indexes that an earlier change left, since MongoDB allows only 64.
        prune_indexes(lock, key).await?;
    }
    let fitted = match fit_items(lock, key, Refit::Strict).await {
        Err(error) if error.code.is_fault() => return Err(error),
        fitted => fitted,
    };
    let end = |record: &mut SiteRecord| {
        let current = record.collection_by_key(key)?;
        let ended = match (&current.next, &fitted) {
            (Some(next), Ok(())) => (**next).clone(),
            _ => Collection { next: None, ..(*current).clone() },
        };
        record.enqueue_if_lapsed(published, Task::TidyCollection { collection: key.to_owned() });
        Ok(record.show(ended, &current))
    };
    let collection = lock.amend(end).await?;
    lock.publish(WaitFor::Everything).await?;
    fitted.map(|()| collection)
}

/// Removes from the items the values that the definition no longer has, which frees their index slots.
pub(crate) async fn tidy(lock: &JobLock, key: &str) -> Result<()> {
    let published = lock.publish(WaitFor::Everything).await?;
    fit_items(lock, key, Refit::Copies).await?;
    lock.repeat_if_lapsed(published, Task::TidyCollection { collection: key.to_owned() }).await
}

#[derive(Clone, Copy, PartialEq)]
enum Refit {
    /// Adds defaults, and fails at an item that breaks a rule.
    Strict,
    /// Only brings the copies for indexes up to date.
    Copies,
}

async fn fit_items(lock: &JobLock, key: &str, refit: Refit) -> Result<()> {
    let site = lock.current_site().await?;
    site.storage.prepare_collection(&*site.collection_by_key(key)?).await?;
    for database in [Database::Live, Database::Sandbox] {
        let mut after = None;
        loop {
            let permit = lock.permit().await?;
            let collection = permit.site.collection_by_key(key)?;
            let partition = Partition::new(lock.store.clone(), permit.site.clone(), database, collection);
            let partition = Partition { has_quota: false, ..partition };
            let batch = partition.scan(after.as_deref()).await?;
            let Some(last) = batch.last() else { break };
            after = Some(last.id().to_owned());

            let decide = |item: &Item| refitted(&partition, item, refit);
            let unfit = batch.iter().filter(|item| !matches!(decide(item), Ok(WriteAction::Leave)));
            let ids = Vec::from_iter(unfit.map(Item::id));
            let results =
                partition.rewrite(&ids, |_, item| item.map_or(Ok(WriteAction::Leave), decide)).await?;
            lock.store.confirm(permit).await?;
            for (id, result) in ids.iter().zip(results).filter(|_| refit == Refit::Strict) {
                result.map_err(|error| misfit(error, id, database))?;
            }
            if refit == Refit::Strict {
                require_targets(&partition, &batch).await?;
            }
        }
    }
    Ok(())
}

/// Refuses an item whose reference is getting an `onRemove`, and names no item.
async fn require_targets(partition: &Partition, items: &[Item]) -> Result<()> {
    let was_kept =
        |key| partition.collection.field_by_key(key).is_some_and(|it| it.on_remove == OnRemove::Keep);
    let links =
        |item: &Item| partition.new_links(None, item).into_iter().filter(move |link| was_kept(link.field));
    let broken = partition.broken(&items.iter().flat_map(links).collect()).await?;
    let is_orphan = |item: &Item| links(item).find(|link| broken.contains(link));
    // An item may have been changed, and its target then removed, since it was read.
    let suspects = items.iter().filter(|item| is_orphan(item).is_some()).map(Item::id).collect();
    for (id, item) in partition.by_id(suspects, None).await? {
        is_orphan(&item)
            .map_or(Ok(()), |link| Err(misfit(partition.no_target(&link), &id, partition.database)))?;
    }
    Ok(())
}

fn refitted(partition: &Partition, item: &Item, refit: Refit) -> Result<WriteAction> {
    let (collection, limits) = (&partition.collection, &partition.store.limits);
    let mut draft = Draft::of(item, collection)?;
    if refit == Refit::Strict {
        draft.conform(collection, Role::Admin, limits)?;
    }
    if draft.clone().stamped(partition.prefix(), collection, item.stamp())?.stored() == item.stored() {
        return Ok(WriteAction::Leave);
    }
    Ok(WriteAction::Put(match refit {
        Refit::Strict => draft.into_item(partition.prefix(), collection, limits)?,
        Refit::Copies => draft.stamped(partition.prefix(), collection, rand::random())?,
    }))
}

fn misfit(error: Error, id: &str, database: Database) -> Error {
    error.at(format_args!("Nothing was changed, because the {database} item {} would not fit", quoted(id)))
}
