//! A bulk write that lies in the ledger, so that any server can finish it.
//!
//! One document, the head, says what to do, and one for each step lists its items. The transaction that changes some
//! items also takes them off that list, so each is changed exactly once, even if servers die or pause.

use std::{sync::Arc, sync::atomic::AtomicU32, sync::atomic::Ordering::Relaxed};

use allot_model::{Caller, Collection, Database, FieldKey, Item, Role, quoted, refuse};
use bson::{Document, RawArrayBuf, RawBsonRef, RawDocumentBuf, doc, oid::ObjectId, rawdoc};
use futures::{TryStreamExt, future::join_all};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Edit, step::Stepper};
use crate::catalog::{Queue, SiteRecord, Task, WaitFor};
use crate::items::write::{ImportedRow, Patch};
use crate::items::{partition::Partition, ties::Awaited};
use crate::mongo::{DataKind, Section};
use crate::site::{JobLock, SiteHandle, Store, Transaction};
use crate::{Error, Result};

/// One step is prepared while MongoDB writes the other.
const STEPS_AT_ONCE: usize = 2;
const HEAD: &str = "head";
/// Leaves room in MongoDB's 16 MB for a step's ids beside the filter.
const MAX_HEAD_BYTES: usize = 13 << 20;

/// What a bulk write does.
#[derive(Deserialize, Serialize)]
pub(crate) struct Head {
    database: Database,
    /// The key of the collection.
    collection: String,
    /// The caller's `sub`.
    by: Option<String>,
    /// The collection's last field, when the write was checked.
    last_field: FieldKey,
    action: Action,
}

/// Each `filter` is a MongoDB query. An item that no longer matches it is left alone.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Action {
    /// `_updateMany`, by a caller of this role.
    Update { filter: RawDocumentBuf, patch: Patch, role: Role },
    /// `_removeMany`.
    Remove { filter: RawDocumentBuf },
    /// An import. Fields that were added after `last_field` get their defaults.
    Save { last_field: FieldKey },
    /// `restoreItems`.
    Restore { as_of: Timestamp },
}

/// The ids of a step's items or, for a save, the items themselves.
pub(crate) struct Step {
    pub entries: RawArrayBuf,
    pub trade: bool,
}

impl Step {
    fn take(&self, most: usize) -> Result<(Vec<RawBsonRef<'_>>, RawArrayBuf)> {
        let mut taken: Vec<_> = (&self.entries).into_iter().try_collect()?;
        let rest = taken.split_off(if self.trade { taken.len() } else { most.min(taken.len()) });
        Ok((taken, rest.into_iter().collect()))
    }
}

impl Head {
    pub fn new(caller: &Caller, collection: &Collection, action: Action) -> Self {
        Self {
            database: caller.database,
            collection: collection.key.clone(),
            by: caller.subject.clone(),
            last_field: collection.last_settled_field(),
            action,
        }
    }

    /// Applies a whole step, and returns how many items it changed.
    pub async fn apply_whole(&self, partition: &Partition, step: &Step) -> Result<u64> {
        self.apply(partition, &step.take(usize::MAX)?.0, step.trade).await
    }

    /// The collection that the write is for, as a transaction sees it.
    pub fn partition(&self, store: &Arc<Store>, transaction: Transaction) -> Result<Partition> {
        Partition::within(store, transaction, self.database, &self.collection, self.by.clone())
    }

    async fn apply(&self, partition: &Partition, entries: &[RawBsonRef<'_>], trade: bool) -> Result<u64> {
        if partition.collection.was_converted_since(self.last_field) {
            refuse!(Conflict, "A field of {} has changed its type meanwhile.", partition.collection.name);
        }
        let at = |id: &str, error: Error| error.at(format_args!("Item {}", quoted(id)));
        let ids = || entries.iter().filter_map(|id| id.as_str());
        let mut awaited = Awaited::default();
        let edits: Vec<_> = match &self.action {
            Action::Update { filter, patch, role } => {
                let edit = |old: Item| match patch.apply(&old, partition, *role) {
                    Ok(new) => Ok(Edit { old: Some(old), new: Some(new) }),
                    Err(error) => Err(at(old.id(), error)),
                };
                partition.matching_among(ids(), filter).await?.into_iter().map(edit).try_collect()?
            }
            Action::Remove { filter } => {
                let items = partition.matching_among(ids(), filter).await?;
                items.into_iter().map(|old| Edit { old: Some(old), new: None }).collect()
            }
            Action::Restore { as_of } => return partition.restore(&ids().collect_vec(), *as_of, trade).await,
            Action::Save { last_field } => {
                let unpack = |entry: &RawBsonRef<'_>| ImportedRow::unpack(*entry, *last_field, partition);
                let rows: Vec<_> = entries.iter().map(unpack).try_collect()?;
                rows.iter().flat_map(|row| &row.awaits).for_each(|id| awaited.add(&self.collection, id));
                let mut stored =
                    partition.by_id(rows.iter().filter_map(ImportedRow::given_id).collect(), None).await?;
                let edit = |row: &ImportedRow| {
                    let old = stored.remove(row.id());
                    let Some(draft) = row.over(old.as_ref(), &partition.collection)? else { return Ok(None) };
                    let new = partition.item(draft, Role::Admin).map_err(|error| at(row.id(), error))?;
                    Result::<_>::Ok(Some(Edit { old, new: Some(new) }))
                };
                rows.iter().map(edit).flatten_ok().try_collect()?
            }
        };
        partition.write_edits(&edits, trade, &awaited).await.map(|()| edits.len() as u64)
    }
}

/// A bulk write whose steps are being staged. If it is dropped before its commit, they are erased.
pub(crate) struct Staging {
    lock: JobLock,
    job: ObjectId,
    bulk: ObjectId,
    steps: u32,
}

impl Staging {
    /// The handle may be released once this returns.
    pub async fn begin(handle: &SiteHandle) -> Result<Self> {
        handle.upgrade("A bulk write").await?;
        handle.await_switch().await?;
        let bulk = ObjectId::new();
        let lock = JobLock::take(handle.store(), &handle.site().key, Queue::Bulk(bulk)).await?;
        let job = lock.update(|record| record.enqueue(Task::WriteBulk { bulk, committed: false })).await?;
        Ok(Self { lock, job, bulk, steps: 0 })
    }

    pub async fn add(&mut self, Step { entries, trade }: Step) -> Result<()> {
        self.store(&self.steps.to_string(), rawdoc! {"entries": entries, "trade": trade, "applied": 0_i64})
            .await?;
        self.steps += 1;
        Ok(())
    }

    /// Marks the write as committed, after which any server finishes it, and runs it. `change` is made to the site's
    /// record in the same write as that mark.
    pub async fn commit(
        self,
        head: &Head,
        mut change: impl FnMut(&mut SiteRecord) -> Result<bool> + Send,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<u64> {
        let head = bson::serialize_to_raw_document_buf(head)?;
        if head.as_bytes().len() > MAX_HEAD_BYTES {
            refuse!(LimitExceeded, "The filter and the new values may take {} MiB.", MAX_HEAD_BYTES >> 20);
        }
        self.store(HEAD, rawdoc! {"head": head, "steps": i64::from(self.steps)}).await?;
        let Self { lock, job, bulk, .. } = self;
        let commit = |record: &mut SiteRecord| {
            let queued =
                record.jobs.iter_mut().find(|queued| queued.id == job).ok_or_else(Error::unavailable)?;
            queued.task = Task::WriteBulk { bulk, committed: true };
            change(record)
        };
        if lock.amend(commit).await? {
            lock.publish(WaitFor::Everything).await?;
        }
        lock.finish(job, || write_staged(&lock, bulk, true, progress)).await
    }

    async fn store(&self, name: &str, document: RawDocumentBuf) -> Result<()> {
        let permit = self.lock.permit().await?;
        let id = Section::Staged(self.bulk).id(&permit.site.key, name);
        permit.site.storage[DataKind::Ledger].replace_one(doc! {"_id": id}, document).upsert(true).await?;
        self.lock.store.confirm(permit).await
    }
}

/// Applies a step without staging it, so the write stops if this server dies. It is for while servers of format 1 still
/// run.
pub(crate) async fn write_unstaged(
    store: &Arc<Store>,
    site_key: &str,
    head: &Head,
    mut step: Step,
    applied: &mut u64,
) -> Result<()> {
    let mut stepper = Stepper::new(store, site_key);
    while !step.entries.is_empty() {
        let work = |transaction, most| {
            let step = &step;
            async move {
                let (entries, rest) = step.take(most)?;
                Ok((head.apply(&head.partition(store, transaction)?, &entries, step.trade).await?, rest))
            }
        };
        let (changed, rest) = stepper.commit(work).await.map_err(|error| error.after_changing(*applied))?;
        (*applied, step.entries) = (*applied + changed, rest);
    }
    Ok(())
}

/// Applies what is left of a bulk write, and returns how many items it has changed in all. `progress` is told the
/// share of steps that are done.
pub(crate) async fn write_staged(
    lock: &JobLock,
    bulk: ObjectId,
    committed: bool,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<u64> {
    let (permit, section) = (lock.permit().await?, Section::Staged(bulk));
    let (site, id) = (permit.site.clone(), section.id(&permit.site.key, HEAD));
    let stored =
        site.storage.cluster.read(|| site.storage[DataKind::Ledger].find_one(doc! {"_id": &id})).await?;
    drop(permit);
    // A restored site has lost the mark of being committed. A write that has changed any item had it.
    let Some(stored) = stored else { return Ok(0) };
    if !committed && applied(lock, section).await? == 0 {
        return Ok(0);
    }
    let head: Head = bson::deserialize_from_slice(stored.get_document("head")?.as_bytes())?;
    let (steps, next) = (stored.get_i64("steps")? as u32, AtomicU32::new(0));
    let worker = async || {
        let mut stepper = Stepper::new(&lock.store, &site.key);
        while let number = next.fetch_add(1, Relaxed)
            && number < steps
        {
            let id = section.id(&site.key, &number.to_string());
            if let Err(error) = finish_step(lock, &mut stepper, &head, &id).await {
                // The other steps under way are still waited for, so that the count is true.
                next.store(steps, Relaxed);
                return Some(error);
            }
            progress(f64::from(number + 1) / f64::from(steps));
        }
        None
    };
    // With ties, a step may need the one before it, and would collide with it at their targets.
    let partition = |it| Partition::new(lock.store.clone(), site.clone(), head.database, it);
    let is_tied = site.collection_in(head.database, &head.collection).is_ok_and(|it| partition(it).is_tied());
    let errors = join_all((0..if is_tied { 1 } else { STEPS_AT_ONCE }).map(|_| worker())).await;
    match errors.into_iter().flatten().next() {
        None => applied(lock, section).await,
        Some(error) => {
            let applied = applied(lock, section).await?;
            if !error.code.is_fault() {
                forget_head(lock, section).await?;
            }
            Err(error.midway(applied))
        }
    }
}

async fn finish_step(lock: &JobLock, stepper: &mut Stepper, head: &Head, id: &str) -> Result<()> {
    let work = |transaction: Transaction, most| async move {
        let ledger = transaction.site().storage[DataKind::Ledger].clone();
        let stored = ledger.find_one(doc! {"_id": id}).session(&mut *transaction.session().await?).await?;
        let Some(stored) = stored else { refuse!(Unavailable, "Another server has taken the work over.") };
        let step =
            Step { entries: stored.get_array("entries")?.to_owned(), trade: stored.get_bool("trade")? };
        let (entries, rest) = step.take(most)?;
        if entries.is_empty() {
            return Ok(true);
        }
        let changed =
            head.apply(&head.partition(&lock.store, transaction.clone())?, &entries, step.trade).await?;
        let (is_done, applied) = (rest.is_empty(), stored.get_i64("applied")? + changed.cast_signed());
        let left = rawdoc! {"entries": rest, "trade": step.trade, "applied": applied};
        ledger.replace_one(doc! {"_id": id}, left).session(&mut *transaction.session().await?).await?;
        Ok(is_done)
    };
    loop {
        lock.check()?;
        if stepper.commit(work).await? {
            return Ok(());
        }
    }
}

async fn applied(lock: &JobLock, section: Section<'_>) -> Result<u64> {
    let permit = lock.permit().await?;
    let storage = &permit.site.storage;
    let sum = doc! {"_id": null, "applied": {"$sum": "$applied"}};
    let pipeline: [Document; 2] =
        [doc! {"$match": section.after(&permit.site.key, None)}, doc! {"$group": sum}];
    let sum = storage
        .cluster
        .read(|| storage[DataKind::Ledger].aggregate(pipeline.clone()))
        .await?
        .try_next()
        .await?;
    Ok(sum.and_then(|sum| sum.get_i64("applied").ok()).unwrap_or(0).unsigned_abs())
}

/// Deletes the head, so that restoring a later backup does not resume the write.
async fn forget_head(lock: &JobLock, section: Section<'_>) -> Result<()> {
    let permit = lock.permit().await?;
    permit.site.storage[DataKind::Ledger]
        .delete_one(doc! {"_id": section.id(&permit.site.key, HEAD)})
        .await?;
    Ok(())
}

pub(crate) async fn purge_staged(lock: &JobLock, bulk: ObjectId) -> Result<()> {
    let (site, section) = (lock.current_site().await?, Section::Staged(bulk));
    // The head first, as in `forget_head`.
    site.storage[DataKind::Ledger].delete_one(doc! {"_id": section.id(&site.key, HEAD)}).await?;
    lock.delete_all(&site.storage[DataKind::Ledger], section.after(&site.key, None)).await
}
