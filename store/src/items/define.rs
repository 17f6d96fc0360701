//! Creates, changes and removes collections while the site serves.

use std::sync::Arc;

use super::{alter, tidy};
use crate::{
    Result, SiteRecord, Visit,
    definitions::{Collection, CollectionChanges, NewCollection, Room},
    jobs::Task,
    refuse,
};

impl Visit {
    pub async fn create_collection(&self, input: NewCollection) -> Result<Arc<Collection>> {
        let (planned, visit) = (self.plan_collection(&input)?, self.clone());
        self.site().home.prepare_collection(&planned).await?;
        self.redefine(move |record| visit.add_collection(record, &input, &planned)).await
    }

    /// The collection as it would be.
    pub(super) fn plan_collection(&self, input: &NewCollection) -> Result<Arc<Collection>> {
        self.require_admin("create collections")?;
        self.site().definitions.clone().create_collection(input, self.room(self.site()))
    }

    /// `prepared` is what this visit has made physical collections for.
    pub(super) fn add_collection(
        &self,
        record: &mut SiteRecord,
        input: &NewCollection,
        prepared: &Collection,
    ) -> Result<Arc<Collection>> {
        let room = self.room(record);
        let collection = record.definitions.create_collection(input, room)?;
        let is_prepared = record.placement == self.site().placement && collection.key == prepared.key;
        if !is_prepared && record.placement.pool.is_none() {
            record.owe(Task::TidyCollection { collection: collection.key.clone() });
        }
        Ok(collection)
    }

    pub async fn remove_collection(&self, name: String) -> Result<()> {
        self.require_live_admin("remove collections")?;
        let remove = move |record: &mut SiteRecord| {
            let removed = record.definitions.remove_collection(&name)?;
            record.owe(Task::PurgeCollection { collection: removed.key.clone() });
            Ok(())
        };
        self.redefine(remove).await
    }

    pub async fn update_collection(
        &self,
        name: String,
        changes: CollectionChanges,
        if_revision: Option<i32>,
    ) -> Result<Arc<Collection>> {
        self.require_admin("change collections")?;
        if !changes.leaves_live_data_alone() {
            self.require_live_admin(
                "make a change other than adding optional fields with no default or index",
            )?;
        }
        let visit = self.clone();
        let plan = move |record: &SiteRecord| -> Result<_> {
            let current = record.definitions.collection(&name)?.clone();
            if if_revision.is_some_and(|revision| revision != current.revision) {
                refuse!(Conflict, "{name} is at revision {}, which is not the ifRevision.", current.revision);
            }
            Ok((record.definitions.changed_collection(&current, &changes, visit.room(record))?, current))
        };
        let (next, current) = plan(self.site())?;
        if current.next.is_none() && !next.asks_more_of_items_than(&current) {
            let at_once = move |record: &mut SiteRecord| match plan(record)? {
                (next, current) if current.next.is_none() && !next.asks_more_of_items_than(&current) => {
                    Ok(record.show(next, &current))
                }
                _ => refuse!(Conflict, "{} was changed by someone else just now. Try again.", current.name),
            };
            return self.redefine(at_once).await;
        }
        self.as_job(|lock| async move {
            let site = lock.record().await?;
            let (next, current) = plan(&site)?;
            let untidy = site.owes(&Task::TidyCollection { collection: current.key.clone() });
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
                Ok((record.owe(Task::AlterCollection { collection: key.clone() }), key, revision))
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

    pub(super) fn room<'a>(&'a self, record: &SiteRecord) -> Room<'a> {
        Room { limits: self.limits(), is_shared: record.placement.pool.is_some() }
    }
}
