//! Creates, changes and removes collections while the site serves.

use std::sync::Arc;

use allot_model::{Collection, CollectionChanges, DefinitionLimits, NewCollection, refuse};

use super::alter::{alter, tidy};
use super::runner::as_job;
use crate::Result;
use crate::catalog::{SiteRecord, Task};
use crate::site::SiteHandle;

pub async fn create_collection(handle: &SiteHandle, input: NewCollection) -> Result<Arc<Collection>> {
    let (planned, definer) = (plan_collection(handle, &input)?, handle.clone());
    upgrade_for(handle, &planned).await?;
    handle.site().storage.prepare_collection(&planned).await?;
    handle.redefine(move |record| add_collection(&definer, record, &input, &planned)).await
}

/// The collection as it would be.
pub(super) fn plan_collection(handle: &SiteHandle, input: &NewCollection) -> Result<Arc<Collection>> {
    handle.require_admin("create collections")?;
    let site = handle.site();
    Ok(site.definitions.clone().create_collection(input, definition_limits(handle, site))?)
}

/// Adds the collection to the record. `prepared` is the one that physical collections have been created for.
pub(super) fn add_collection(
    handle: &SiteHandle,
    record: &mut SiteRecord,
    input: &NewCollection,
    prepared: &Collection,
) -> Result<Arc<Collection>> {
    let allowed = definition_limits(handle, record);
    let collection = record.definitions.create_collection(input, allowed)?;
    let is_prepared = record.placement == handle.site().placement && collection.key == prepared.key;
    if !is_prepared && record.placement.pool.is_none() {
        record.enqueue(Task::TidyCollection { collection: collection.key.clone() });
    }
    Ok(collection)
}

pub async fn remove_collection(handle: &SiteHandle, name: String) -> Result<()> {
    handle.require_live_admin("remove collections")?;
    let limits = handle.limits().clone();
    let remove = move |record: &mut SiteRecord| {
        let removed = record.definitions.remove_collection(&name, &limits)?;
        record.enqueue(Task::PurgeCollection { collection: removed.key.clone() });
        Ok(())
    };
    handle.redefine(remove).await
}

pub async fn update_collection(
    handle: &SiteHandle,
    name: String,
    changes: CollectionChanges,
    if_revision: Option<i32>,
) -> Result<Arc<Collection>> {
    handle.require_admin("change collections")?;
    if !changes.leaves_live_data_alone() {
        handle
            .require_live_admin("make a change other than adding optional fields with no default or index")?;
    }
    let definer = handle.clone();
    let plan = move |record: &SiteRecord| -> Result<_> {
        let current = record.definitions.collection(&name)?.clone();
        if if_revision.is_some_and(|revision| revision != current.revision) {
            refuse!(Conflict, "{name} is at revision {}, which is not the ifRevision.", current.revision);
        }
        Ok((
            record.definitions.changed_collection(&current, &changes, definition_limits(&definer, record))?,
            current,
        ))
    };
    let (next, current) = plan(handle.site())?;
    upgrade_for(handle, &next).await?;
    if current.next.is_none() && !next.asks_more_of_items_than(&current) {
        let at_once = move |record: &mut SiteRecord| match plan(record)? {
            (next, current) if current.next.is_none() && !next.asks_more_of_items_than(&current) => {
                Ok(record.show(next, &current))
            }
            _ => refuse!(Conflict, "{} was changed by someone else just now. Try again.", current.name),
        };
        return handle.redefine(at_once).await;
    }
    as_job(handle, |lock| async move {
        // The new rules would stop them midway, even if the change is then refused.
        lock.await_bulk_writes().await?;
        let site = lock.record().await?;
        let (next, current) = plan(&site)?;
        let untidy = site.has_job(&Task::TidyCollection { collection: current.key.clone() });
        if untidy && next.takes_unique_slot_beside(&current) {
            // The slot may still hold another field's values, which would clash with this one's.
            tidy(&lock, &current.key).await?;
        }
        let begin = |record: &mut SiteRecord| {
            let (next, current) = plan(record)?;
            let (key, last_field, revision) = (current.key.clone(), next.last_field, next.revision);
            record.definitions.put(Collection {
                last_field,
                next: Some(Box::new(next)),
                ..(*current).clone()
            });
            Ok((record.enqueue(Task::AlterCollection { collection: key.clone() }), key, revision))
        };
        let (job, key, revision) = lock.amend(begin).await?;
        let changed = lock.finish(job, || alter(&lock, &key)).await?;
        if changed.revision < revision {
            refuse!(Unavailable, "The change was interrupted, and was undone. Try again.");
        }
        Ok(changed)
    })
    .await
}

async fn upgrade_for(handle: &SiteHandle, collection: &Collection) -> Result<()> {
    if collection.needs_format_2() {
        handle
            .upgrade("A language, a key, a grant, historyDays, or a setting of a field that is new in this release")
            .await
    } else {
        Ok(())
    }
}

pub(super) fn definition_limits<'a>(handle: &'a SiteHandle, record: &SiteRecord) -> DefinitionLimits<'a> {
    let is_shared = record.placement.pool.is_some();
    DefinitionLimits { limits: handle.limits(), is_shared, is_upgraded: handle.is_upgraded() }
}
