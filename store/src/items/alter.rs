//! The jobs that bring stored items to a changed definition.
//!
//! A change that stored items might not fit is first enforced on writes, then brought to the stored items,
//! and only then shown. So whenever a server dies, callers see the old definition or the new one, whole.

use std::sync::Arc;

use super::{Draft, Item, Partition, Verdict};
use crate::{
    Code, Database, Error, Result, Role, SiteRecord,
    catalog::Awaited,
    definitions::Collection,
    jobs::{Lock, Task},
    quoted,
    sites::prune_indexes,
};

impl SiteRecord {
    /// Makes `new` the definition, and sees to what `old` leaves in the items.
    pub(super) fn show(&mut self, new: Collection, old: &Collection) -> Arc<Collection> {
        if old.stores_more_than(&new) {
            self.owe(Task::TidyCollection { collection: new.key.clone() });
        }
        let is_dedicated = self.placement.pool.is_none();
        if is_dedicated && (old.indexes != new.indexes || old.stores_more_than(&new)) {
            self.owe(Task::PruneIndexes { collection: new.key.clone() });
        }
        self.definitions.put(new)
    }

    /// Goes back to the definition that callers still see, if a change to it is under way.
    pub(crate) fn undo_change(&mut self, key: &str) {
        if let Ok(current) = self.collection_by_key(key) {
            self.show(Collection { next: None, ..(*current).clone() }, &current);
        }
    }

    pub(crate) fn collection_by_key(&self, key: &str) -> Result<Arc<Collection>> {
        let collection = self.definitions.collection_by_key(key).cloned();
        collection.ok_or_else(|| Code::NotFound.because("The collection was removed meanwhile."))
    }
}

/// Takes a collection to its next definition, or back to its present one if an item cannot follow.
pub(crate) async fn alter(lock: &Lock, key: &str) -> Result<Arc<Collection>> {
    let published = lock.publish(Awaited::Everything).await?;
    let site = lock.current_site().await?;
    if site.home.is_dedicated() {
        // Indexes that an earlier change left would take the room of the new ones.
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
    let site = lock.current_site().await?;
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
    match refit {
        Refit::Strict => draft.into_item(partition.prefix(), collection, limits).map(Verdict::Put),
        Refit::Copies => draft.stamped(partition.prefix(), collection, rand::random()).map(Verdict::Put),
    }
}

fn misfit(error: Error, id: &str, database: Database) -> Error {
    error.at(format_args!("Nothing was changed, because the {database} item {} would not fit", quoted(id)))
}
