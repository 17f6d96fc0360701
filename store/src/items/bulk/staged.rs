//! A bulk write that lies in the ledger, so that any server can finish it.
//!
//! One document, the head, says what to do, and one for each step lists its items. The transaction that changes some
//! items also takes them off that list, so each is changed exactly once, even if servers die or pause.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use allot_model::refuse;
use bson::{Document, RawDocumentBuf, doc, oid::ObjectId, rawdoc};
use futures::{TryStreamExt, future::join_all};

use super::action::{Head, Step};
use super::step::Stepper;
use crate::catalog::{Queue, SiteRecord, Task, WaitFor};
use crate::items::partition::Partition;
use crate::mongo::{DataKind, Section};
use crate::site::{JobLock, SiteHandle, Transaction};
use crate::{Error, Result};

/// One step is prepared while MongoDB writes the other.
const STEPS_AT_ONCE: usize = 2;
const HEAD: &str = "head";
/// Leaves room in MongoDB's 16 MB for a step's ids beside the filter.
const MAX_HEAD_BYTES: usize = 13 << 20;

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
