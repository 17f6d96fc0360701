//! Creates, changes and removes collections while the site serves.

use std::sync::Arc;

use super::{Items, alter};
use crate::{
    Result, SiteRecord, Visit,
    definitions::{Collection, CollectionChanges, NewCollection, Room},
    jobs::Task,
    refuse,
};

impl Visit {
    /// The items of a collection as it would be, for checking input before anything is stored.
    pub fn preview_collection(&self, input: &NewCollection) -> Result<Items> {
        self.require_admin("create collections")?;
        let collection = self.site().definitions.clone().create_collection(input, self.room(self.site()))?;
        Ok(Items { visit: self.clone(), collection, transaction: None })
    }

    /// As [`Self::preview_collection`], for changes to one that exists.
    pub fn preview_changes(&self, name: &str, changes: &CollectionChanges) -> Result<Items> {
        self.require_admin("change collections")?;
        let (definitions, room) = (&self.site().definitions, self.room(self.site()));
        let collection = definitions.changed_collection(definitions.collection(name)?, changes, room)?.into();
        Ok(Items { visit: self.clone(), collection, transaction: None })
    }

    pub async fn create_collection(&self, input: NewCollection) -> Result<Arc<Collection>> {
        let preview = self.preview_collection(&input)?.collection;
        self.site().home.prepare_collection(&preview).await?;
        let visit = self.clone();
        let create = move |record: &mut SiteRecord| {
            let room = visit.room(record);
            let collection = record.definitions.create_collection(&input, room)?;
            let is_prepared = record.placement == visit.site().placement && collection.key == preview.key;
            if !is_prepared && record.placement.pool.is_none() {
                record.owe(Task::TidyCollection { collection: collection.key.clone() });
            }
            Ok(collection)
        };
        self.redefine(create).await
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
            let begin = |record: &mut SiteRecord| {
                let (next, current) = plan(record)?;
                let key = current.key.clone();
                let last_field = next.last_field;
                record.definitions.put(Collection {
                    last_field,
                    next: Some(Box::new(next)),
                    ..(*current).clone()
                });
                Ok((record.owe(Task::AlterCollection { collection: key.clone() }), key))
            };
            let (job, key) = lock.amend(begin).await?;
            lock.finish(job, alter(&lock, &key)).await
        })
        .await
    }

    fn room<'a>(&'a self, record: &SiteRecord) -> Room<'a> {
        Room { limits: self.limits(), is_shared: record.placement.pool.is_some() }
    }
}
