//! The jobs that bring stored items to changed definitions.
//!
//! A change that stored items might not fit is first enforced on writes, then brought to the stored items,
//! and only then shown. So whenever a server dies, callers see the old definition or the new one, whole.

use allot_model::{Collection, Database, Definitions, Draft, Item, Redefinition, Role};
use bson::oid::ObjectId;

use super::custom_indexes::prune_indexes;
use super::misfits::{Misfit, orphan};
use crate::Result;
use crate::catalog::{SiteRecord, Task, WaitFor};
use crate::items::{Partition, WriteAction, is_last_batch};
use crate::site::JobLock;

/// Ends the redefinition that has begun, or undoes it if an item cannot follow. Returns the site's definitions.
pub(crate) async fn alter(lock: &JobLock, job: ObjectId) -> Result<Definitions> {
    let mut site = take_to_next(lock, job).await?;
    if !slots_to_fill(lock, &site).is_empty() {
        // Some indexes had no room beside those that they replace, which no server reads any more.
        let begin = |record: &mut SiteRecord| {
            for next in slots_to_fill(lock, record) {
                let current = Collection::clone(&*record.collection_by_key(&next.key)?);
                record.definitions.put(Collection { next: Some(next.into()), ..current });
            }
            Ok(())
        };
        lock.amend(begin).await?;
        site = take_to_next(lock, job).await?;
    }
    Ok(site.definitions)
}

fn slots_to_fill(lock: &JobLock, site: &SiteRecord) -> Vec<Collection> {
    let allowed = site.definer(Database::Live, &lock.store.limits, true).allowed;
    site.definitions.collections.iter().filter_map(|it| it.with_slots_filled(allowed)).collect()
}

async fn take_to_next(lock: &JobLock, job: ObjectId) -> Result<SiteRecord> {
    let published = lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    let begun = site.begun_redefinition();
    let converts = |next: &Collection| {
        site.collection_by_key(&next.key)
            .is_ok_and(|it| it.fields_being_added().any(|new| it.source_of(new).is_some()))
    };
    let (switches, fitted) = (begun.changed.iter().any(converts), fit_all(lock, &begun).await);
    if fitted.as_ref().is_err_and(|error| error.code.is_fault()) {
        return fitted.and(Ok(SiteRecord::clone(&site)));
    }
    if switches {
        // They would write to the old keys.
        lock.await_bulk_writes().await?;
    }
    let end = |record: &mut SiteRecord| {
        let begun = record.begun_redefinition();
        let shown = fitted.clone().and_then(|()| record.redefine(&begun, &lock.store.limits));
        record.undo_redefinition();
        record.is_switching = switches && shown.is_ok();
        for changed in begun.changed {
            record.enqueue_if_lapsed(published, Task::TidyCollection { collection: changed.key });
        }
        if !record.is_switching && slots_to_fill(lock, record).is_empty() {
            record.complete(job);
        }
        Ok((shown, record.clone()))
    };
    let (shown, record) = lock.amend(end).await?;
    lock.publish(WaitFor::Everything).await?;
    if record.is_switching {
        lock.update(|record| record.is_switching = false).await?;
    }
    shown.and(Ok(record))
}

async fn fit_all(lock: &JobLock, redefinition: &Redefinition) -> Result<()> {
    let site = lock.current_site().await?;
    for created in &redefinition.created {
        site.storage.prepare_collection(created).await?;
    }
    for Collection { key, .. } in &redefinition.changed {
        if site.storage.is_dedicated() {
            // Drops the indexes that an earlier change left, since MongoDB allows only 64.
            prune_indexes(lock, key).await?;
        }
        site.storage.prepare_collection(&*site.collection_by_key(key)?).await?;
        for database in [Database::Live, Database::Sandbox] {
            if site.collection_in(database, key).is_ok_and(|it| it.is_being_refitted()) {
                fit_items(lock, key, database, Refit::Strict).await?;
            }
        }
    }
    Ok(())
}

/// Removes from the items the values that the definition no longer has, which frees their index slots.
pub(crate) async fn tidy(lock: &JobLock, key: &str) -> Result<()> {
    let published = lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    site.storage.prepare_collection(&*site.collection_by_key(key)?).await?;
    for database in Database::BOTH.into_iter().filter(|database| site.collection_in(*database, key).is_ok()) {
        fit_items(lock, key, database, Refit::Copies).await?;
    }
    lock.repeat_if_lapsed(published, Task::TidyCollection { collection: key.to_owned() }).await
}

#[derive(Clone, Copy, PartialEq)]
enum Refit {
    /// Adds defaults, and fails at an item that breaks a rule.
    Strict,
    /// Only brings the copies for indexes up to date.
    Copies,
}

async fn fit_items(lock: &JobLock, key: &str, database: Database, refit: Refit) -> Result<()> {
    let mut after = None;
    loop {
        let permit = lock.permit().await?;
        let collection = permit.site.collection_in(database, key)?;
        let partition = Partition::new(lock.store.clone(), permit.site.clone(), database, collection);
        let partition = Partition { has_quota: false, ..partition };
        let batch = partition.scan(after.as_deref()).await?;

        let decide = |item: &Item| refitted(&partition, item, refit);
        let unfit = batch.iter().filter(|item| !matches!(decide(item), Ok(WriteAction::Leave)));
        let ids = Vec::from_iter(unfit.map(Item::id));
        let results = partition.rewrite(&ids, |_, item| item.map_or(Ok(WriteAction::Leave), decide)).await?;
        lock.store.confirm(permit).await?;
        if refit == Refit::Strict {
            for (id, result) in ids.iter().zip(results) {
                result.map_err(|error| Misfit::new(&partition, id, None, error).error)?;
            }
            orphan(&partition, &batch).await?.map_or(Ok(()), |misfit| Err(misfit.error))?;
        }
        if is_last_batch(&batch) {
            return Ok(());
        }
        after = batch.last().map(|last| last.id().to_owned());
    }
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
