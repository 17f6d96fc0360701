//! Copies items between a site's two databases, which is how a site publishes.

use serde::{Deserialize, Serialize};

use super::{Draft, Item, Partition, Transaction, Verdict, write::Rewritten};
use crate::{
    Code, Database, ELECTION_WAIT, Result, Role, SiteRecord, Visit,
    jobs::{Lock, Task},
    quoted, refuse,
    site::Permit,
};

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CopyMode {
    /// Adds and overwrites.
    Merge,
    /// Also removes the items that the source lacks.
    Replace,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Copied {
    pub copied: u64,
    pub removed: u64,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Copy {
    from: Database,
    to: Database,
    /// Their keys.
    collections: Vec<String>,
    mode: CopyMode,
}

impl Visit {
    pub async fn copy_items(
        &self,
        from: Database,
        to: Database,
        names: &[String],
        mode: CopyMode,
    ) -> Result<Copied> {
        self.require_live_admin("copy items")?;
        if from == to {
            refuse!(BadInput, "from and to are both {from}. Name the two different databases.");
        }
        let keys = names.iter().map(|name| Ok(self.site().definitions.collection(name)?.key.clone()));
        let collections = keys.collect::<Result<indexmap::IndexSet<_>>>()?.into_iter().collect();
        let copy = Copy { from, to, collections, mode };
        self.as_job(|lock| async move {
            let job =
                lock.amend(|record: &mut SiteRecord| Ok(record.owe(Task::CopyItems(copy.clone())))).await?;
            lock.finish(job, copy.run(&lock)).await
        })
        .await
    }
}

/// One batch's permit, with the source and the target as they lie under it.
struct Step {
    permit: Permit,
    source: Partition,
    target: Partition,
}

impl Copy {
    pub async fn run(&self, lock: &Lock) -> Result<Copied> {
        let mut totals = Copied::default();
        for key in &self.collections {
            // Removing comes first, since it frees unique values.
            if self.mode == CopyMode::Replace {
                totals.removed += self.remove_extras(lock, key).await?;
            }
            totals.copied += self.copy_all(lock, key).await?;
        }
        Ok(totals)
    }

    async fn step(&self, lock: &Lock, key: &str) -> Result<Step> {
        let permit = lock.permit().await?;
        let collection = permit.site.collection_by_key(key)?;
        let partition =
            |database| Partition::new(lock.store.clone(), permit.site.clone(), database, collection.clone());
        Ok(Step { source: partition(self.from), target: partition(self.to), permit })
    }

    async fn remove_extras(&self, lock: &Lock, key: &str) -> Result<u64> {
        let (mut after, mut removed) = (None, 0);
        loop {
            let Step { permit, source, target } = self.step(lock, key).await?;
            let batch = target.scan(after.as_deref()).await?;
            let Some(last) = batch.last() else { return Ok(removed) };
            after = Some(last.id().to_owned());
            let kept = source.by_id(batch.iter().map(Item::id).collect()).await?;
            let extras = Vec::from_iter(batch.iter().map(Item::id).filter(|id| !kept.contains_key(*id)));
            removed += target
                .rewrite(&extras, |_, _| Ok(Verdict::Remove))
                .await?
                .into_iter()
                .flatten()
                .flatten()
                .count() as u64;
            lock.store.confirm(permit).await?;
        }
    }

    async fn copy_all(&self, lock: &Lock, key: &str) -> Result<u64> {
        let (mut after, mut copied, mut colliding) = (None, 0, Vec::new());
        loop {
            let Step { permit, source, target } = self.step(lock, key).await?;
            let batch = source.scan(after.as_deref()).await?;
            let Some(last) = batch.last() else {
                if !colliding.is_empty() {
                    exchange_together(&source, &target, &colliding).await?;
                }
                return lock.store.confirm(permit).await.map(|()| copied);
            };
            after = Some(last.id().to_owned());
            let ids = Vec::from_iter(batch.iter().map(Item::id));
            let results = target.rewrite(&ids, |at, old| copy_of(&batch[at], old, &target)).await?;
            lock.store.confirm(permit).await?;
            copied += batch.len() as u64;
            for (id, result) in ids.into_iter().zip(results) {
                match result {
                    Err(error) if error.code == Code::AlreadyExists => colliding.push(id.to_owned()),
                    result => _ = result.map_err(|error| error.at(format_args!("Item {}", quoted(id))))?,
                }
            }
        }
    }
}

/// An item that the target has already, just as it is in the source, is left, and wakes no subscriber.
fn copy_of(item: &Item, old: Option<&Item>, target: &Partition) -> Result<Verdict> {
    let (collection, limits) = (&target.collection, &target.store.limits);
    let mut draft = Draft::of(item, collection)?;
    draft.conform(collection, Role::Admin, limits)?;
    draft.revision = 1;
    if let Some(old) = old {
        draft.revision = Draft::of(old, collection)?.revision;
        if draft.clone().stamped(target.prefix(), collection, old.stamp())?.stored() == old.stored() {
            return Ok(Verdict::Leave);
        }
        draft.succeed(draft.revision);
    }
    draft.into_item(target.prefix(), collection, limits).map(Verdict::Put)
}

/// Items may have traded unique values among themselves, so that none can be copied before the others.
/// In one transaction, they all give up their unique slots, and are then copied.
async fn exchange_together(source: &Partition, target: &Partition, ids: &[String]) -> Result<()> {
    let items = Vec::from_iter(source.by_id(ids.iter().map(String::as_str).collect()).await?.into_values());
    let ids = Vec::from_iter(items.iter().map(Item::id));
    let mut unindexed = (*target.collection).clone();
    unindexed.fields.iter_mut().for_each(|field| field.slot = None);
    let first_failure = |results: Rewritten| {
        let mut results = ids.iter().zip(results);
        results.try_for_each(|(id, result)| {
            result.map(drop).map_err(|error| error.at(format_args!("Item {}", quoted(id))))
        })
    };
    let attempt = |transaction| async {
        let target = Partition { transaction: Some(transaction), ..target.clone() };
        let give_up = |_, old: Option<&Item>| match old {
            Some(old) => Draft::of(old, &unindexed)?
                .stamped(target.prefix(), &unindexed, rand::random())
                .map(Verdict::Put),
            None => Ok(Verdict::Leave),
        };
        first_failure(target.rewrite(&ids, give_up).await?)?;
        first_failure(target.rewrite(&ids, |at, old| copy_of(&items[at], old, &target)).await?)
    };
    Transaction::run(target.site.clone(), ELECTION_WAIT, attempt).await
}
