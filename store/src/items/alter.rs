//! Creates, changes and removes collections while the site serves.
//!
//! A change that stored items might not fit is first enforced on writes, then brought to the stored items,
//! and only then shown. So whenever a server dies, callers see the old definition or the new one, whole.

use std::sync::Arc;

use super::{Draft, Item, Items, Partition, Verdict};
use crate::{
    Code, Database, Error, Result, Role, SiteRecord, Visit,
    catalog::Awaited,
    definitions::{Collection, CollectionChanges, NewCollection, Room},
    jobs::{Lock, Task},
    quoted, refuse,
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

impl SiteRecord {
    /// Makes `new` the definition, and sees to what `old` leaves in the items.
    fn show(&mut self, new: Collection, old: &Collection) -> Arc<Collection> {
        if old.stores_more_than(&new) {
            self.owe(Task::TidyCollection { collection: new.key.clone() });
        }
        if old.indexes != new.indexes {
            self.owe(Task::PruneIndexes { collection: new.key.clone() });
        }
        self.definitions.put(new)
    }

    pub(crate) fn collection_by_key(&self, key: &str) -> Result<Arc<Collection>> {
        let collection = self.definitions.collection_by_key(key).cloned();
        collection.ok_or_else(|| Code::NotFound.because("The collection was removed meanwhile."))
    }
}

/// Takes a collection to its next definition, or back to its present one if an item cannot follow.
pub(crate) async fn alter(lock: &Lock, key: &str) -> Result<Arc<Collection>> {
    let published = lock.publish(Awaited::Everything).await?;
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
        record.owe_after(published, Task::TidyCollection { collection: key.to_owned() });
        Ok(record.show(ended, &current))
    };
    let collection = lock.amend(end).await?;
    lock.publish(Awaited::Everything).await?;
    fitted.map(|()| collection)
}

/// Takes out of the items what the definition no longer has, which frees its slots for other fields.
pub(crate) async fn tidy(lock: &Lock, key: &str) -> Result<()> {
    let published = lock.publish(Awaited::Everything).await?;
    fit_items(lock, key, Refit::Copies).await?;
    lock.repeat_if_excused(published, Task::TidyCollection { collection: key.to_owned() }).await
}

#[derive(Clone, Copy, PartialEq)]
enum Refit {
    /// Adds defaults, and fails at an item that breaks a rule.
    Strict,
    /// Only brings the copies for indexes up to date.
    Copies,
}

async fn fit_items(lock: &Lock, key: &str, refit: Refit) -> Result<()> {
    let site = lock.store.site(&lock.site).await?;
    site.home.prepare_collection(&*site.collection_by_key(key)?).await?;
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
            let unfit = batch.iter().filter(|item| !matches!(decide(item), Ok(Verdict::Leave)));
            let ids = Vec::from_iter(unfit.map(Item::id));
            let results = partition.rewrite(&ids, |_, item| item.map_or(Ok(Verdict::Leave), decide)).await?;
            lock.store.confirm(permit).await?;
            for (id, result) in ids.iter().zip(results).filter(|_| refit == Refit::Strict) {
                result.map_err(|error| misfit(error, id, database))?;
            }
        }
    }
    Ok(())
}

fn refitted(partition: &Partition, item: &Item, refit: Refit) -> Result<Verdict> {
    let (collection, limits) = (&partition.collection, &partition.store.limits);
    let mut draft = Draft::of(item, collection)?;
    if refit == Refit::Strict {
        draft.conform(collection, Role::Admin, limits)?;
    }
    if draft.clone().stamped(partition.prefix(), collection, item.stamp())?.stored() == item.stored() {
        return Ok(Verdict::Leave);
    }
    draft.into_item(partition.prefix(), collection, limits).map(Verdict::Put)
}

fn misfit(error: Error, id: &str, database: Database) -> Error {
    error.at(format_args!("Nothing was changed, because the {database} item {} would not fit", quoted(id)))
}
