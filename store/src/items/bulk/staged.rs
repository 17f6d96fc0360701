//! A bulk write that lies in the ledger, so that any server can finish it.
//!
//! A head says what to do, and a document for each step says to which items. The transaction that changes some of
//! them also takes them out of their step, so each item is changed once, whoever dies or wakes when.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use bson::{Document, RawArrayBuf, RawBsonRef, RawDocumentBuf, doc, oid::ObjectId, rawdoc};
use futures::{TryStreamExt, future::join_all};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Edit, step::Stepper};
use crate::{
    Database, Error, Result, Role, SiteRecord, Store, Visit,
    catalog::Awaited,
    definitions::FieldKey,
    items::{Item, Partition, Patch, Transaction, write::Input},
    jobs::{Lock, Queue, Task},
    ledger::Section,
    quoted, refuse,
};

/// One step is prepared while MongoDB writes the other.
const STEPS_AT_ONCE: usize = 2;
const HEAD: &str = "head";
/// Leaves room in MongoDB's 16 MB for a step's ids beside the filter.
const MAX_HEAD_BYTES: usize = 13 << 20;

/// What a bulk write does.
#[derive(Deserialize, Serialize)]
pub(super) struct Head {
    pub database: Database,
    /// Its key.
    pub collection: String,
    pub action: Action,
}

/// A `filter` is in MongoDB's language. An item that has stopped matching it is left.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Action {
    Update {
        filter: RawDocumentBuf,
        patch: Patch,
        role: Role,
    },
    Remove {
        filter: RawDocumentBuf,
    },
    /// The inputs know of the fields up to this one.
    Save {
        last_field: FieldKey,
    },
}

/// Ids; or for a save, inputs.
pub(super) struct Step {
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
    /// Applies a whole step, and returns how many items it changed.
    pub async fn apply_whole(&self, partition: &Partition, step: &Step) -> Result<u64> {
        self.apply(partition, &step.take(usize::MAX)?.0, step.trade).await
    }

    /// The items as they lie and are defined for a transaction.
    pub fn partition(&self, store: &Arc<Store>, transaction: Transaction) -> Result<Partition> {
        Partition::within(store, transaction, self.database, &self.collection)
    }

    async fn apply(&self, partition: &Partition, entries: &[RawBsonRef<'_>], trade: bool) -> Result<u64> {
        let at = |id: &str, error: Error| error.at(format_args!("Item {}", quoted(id)));
        let ids = || entries.iter().filter_map(|id| id.as_str());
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
            Action::Save { last_field } => {
                let unpack = |entry: &RawBsonRef<'_>| Input::unpack(*entry, *last_field, partition);
                let inputs: Vec<_> = entries.iter().map(unpack).try_collect()?;
                let given = inputs.iter().filter(|input| input.gives_id).map(|input| input.draft.id.as_str());
                let mut stored = partition.by_id(given.collect()).await?;
                let edit = |input: Input| {
                    let (id, old) = (input.draft.id.clone(), stored.remove(&input.draft.id));
                    let draft = input.over(old.as_ref(), &partition.collection)?;
                    let new = partition.item(draft, Role::Admin).map_err(|error| at(&id, error))?;
                    Result::<_>::Ok(Edit { old, new: Some(new) })
                };
                inputs.into_iter().map(edit).try_collect()?
            }
        };
        partition.write_edits(&edits, trade).await.map(|()| edits.len() as u64)
    }
}

/// A bulk write whose steps are being staged. If it is dropped before its commit, they are erased.
pub(super) struct Staging {
    lock: Lock,
    job: ObjectId,
    bulk: ObjectId,
    steps: u32,
}

impl Staging {
    /// The visit may end once this returns.
    pub async fn begin(visit: &Visit) -> Result<Self> {
        visit.upgrade("A bulk write").await?;
        let bulk = ObjectId::new();
        let lock = Lock::take(visit.store(), &visit.site().key, Queue::Bulk(bulk)).await?;
        let job = lock.amend(|record| Ok(record.owe(Task::WriteBulk { bulk, committed: false }))).await?;
        Ok(Self { lock, job, bulk, steps: 0 })
    }

    pub async fn add(&mut self, Step { entries, trade }: Step) -> Result<()> {
        self.store(&self.steps.to_string(), rawdoc! {"entries": entries, "trade": trade, "applied": 0_i64})
            .await?;
        self.steps += 1;
        Ok(())
    }

    /// From here on the write goes on to its end. `change` is made to the site's record together with that.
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
            let owed = record.jobs.iter_mut().find(|owed| owed.id == job).ok_or_else(Error::unavailable)?;
            owed.task = Task::WriteBulk { bulk, committed: true };
            change(record)
        };
        if lock.amend(commit).await? {
            lock.publish(Awaited::Everything).await?;
        }
        lock.finish(job, || write_staged(&lock, bulk, true, progress)).await
    }

    async fn store(&self, name: &str, document: RawDocumentBuf) -> Result<()> {
        let permit = self.lock.permit().await?;
        let id = Section::Staged(self.bulk).id(&permit.site.key, name);
        permit.site.home.ledger.replace_one(doc! {"_id": id}, document).upsert(true).await?;
        self.lock.store.confirm(permit).await
    }
}

/// Applies steps that are not staged, and which so end with this server. Only so can a site stay in format 1.
pub(super) async fn write_unstaged(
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
    lock: &Lock,
    bulk: ObjectId,
    committed: bool,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<u64> {
    let (permit, section) = (lock.permit().await?, Section::Staged(bulk));
    let (site, id) = (permit.site.clone(), section.id(&permit.site.key, HEAD));
    let stored = site.home.cluster.read(|| site.home.ledger.find_one(doc! {"_id": &id})).await?;
    drop(permit);
    // A restored site does not know what was committed, but a write that has begun was.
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
    let errors = join_all((0..STEPS_AT_ONCE).map(|_| worker())).await;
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

async fn finish_step(lock: &Lock, stepper: &mut Stepper, head: &Head, id: &str) -> Result<()> {
    let work = |transaction: Transaction, most| async move {
        let ledger = transaction.site().home.ledger.clone();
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

async fn applied(lock: &Lock, section: Section<'_>) -> Result<u64> {
    let permit = lock.permit().await?;
    let home = &permit.site.home;
    let sum = doc! {"_id": null, "applied": {"$sum": "$applied"}};
    let pipeline: [Document; 2] =
        [doc! {"$match": section.after(&permit.site.key, None)}, doc! {"$group": sum}];
    let sum = home.cluster.read(|| home.ledger.aggregate(pipeline.clone())).await?.try_next().await?;
    Ok(sum.and_then(|sum| sum.get_i64("applied").ok()).unwrap_or(0).unsigned_abs())
}

/// From then on, a backup holds no write for its restore to go on with.
async fn forget_head(lock: &Lock, section: Section<'_>) -> Result<()> {
    let permit = lock.permit().await?;
    permit.site.home.ledger.delete_one(doc! {"_id": section.id(&permit.site.key, HEAD)}).await?;
    Ok(())
}

pub(crate) async fn purge_staged(lock: &Lock, bulk: ObjectId) -> Result<()> {
    let (site, section) = (lock.current_site().await?, Section::Staged(bulk));
    // The head first, as in `forget_head`.
    site.home.ledger.delete_one(doc! {"_id": section.id(&site.key, HEAD)}).await?;
    lock.delete_all(&site.home.ledger, section.after(&site.key, None)).await
}
