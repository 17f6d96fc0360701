//! Copies items between a site's two databases, which is how a site publishes.
//!
//! Copying an item twice does no harm, so nothing is staged: a server that takes the job over compares afresh.

mod baseline;
mod compare;

use allot_model::{Database, quoted, refuse};
use itertools::Itertools;
use parking_lot::Mutex;

use self::compare::{CopyOutcome, Databases, Decision, Scan, Versions};
use super::{redefine::publish_drafts, runner::as_job};
use crate::catalog::{ConflictPolicy, CopyMode, CopyTask, Task};
use crate::items::{Awaited, Partition, Phase, Plan, Preflight, Stepper, Unedited, targets_first};
use crate::mongo::Growth;
use crate::site::{JobLock, SiteHandle, Transaction};
use crate::{Error, Result, error};

const CONFLICTS_LISTED: usize = 1000;

pub struct CopyRequest {
    pub from: Database,
    pub to: Database,
    pub collections: Vec<String>,
    pub mode: CopyMode,
    pub on_conflict: ConflictPolicy,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Copied {
    pub copied: u64,
    pub removed: u64,
    pub kept: u64,
    /// The first items in conflict, each as `posts/ID`.
    pub conflicts: Vec<String>,
    conflict_count: u64,
    /// How many items were written or removed.
    applied: u64,
}

/// What comparing the two databases has found.
#[derive(Default)]
struct Comparison {
    /// One for each collection.
    preflights: Vec<Preflight>,
    /// `unchanged` counts the ids that need no write, and `expected` those that do.
    unchanged: Copied,
    expected: Copied,
}

pub async fn copy_items(handle: &SiteHandle, request: CopyRequest) -> Result<Copied> {
    let CopyRequest { from, to, collections, mode, mut on_conflict, dry_run } = request;
    handle.require_live_admin("copy items")?;
    if from == to {
        refuse!(BadInput, "from and to are both {from}. Name the two different databases.");
    }
    let named = collections
        .iter()
        .unique()
        .map(|name| Ok(&**handle.site().view(from).definitions.collection(name)?));
    let collections = targets_first(named.collect::<Result<_>>()?).iter().map(|it| it.key.clone()).collect();
    let catalog = &handle.store().catalog;
    if dry_run {
        catalog.require_upgraded("A dry run").await?;
    } else if on_conflict == ConflictPolicy::Skip || catalog.is_upgraded().await? {
        handle.upgrade("skipConflicts").await?;
    } else {
        // An older server keeps no baselines, and may be the one that gets the request or finishes the job.
        on_conflict = ConflictPolicy::Overwrite;
    }
    let copy = CopyTask { from, to, collections, mode, on_conflict, by: handle.caller().subject.clone() };
    as_job(handle, async move |lock| {
        let has_drafts = !lock.record().await?.definitions.publishing(&copy.collections).change.is_empty();
        if has_drafts && from == Database::Sandbox {
            if !dry_run {
                // So that a copy which is refused publishes nothing.
                check_and_copy(&copy, &lock, true).await?.require_no_conflict(&copy)?;
            }
            publish_drafts(&lock, &copy.collections, dry_run).await?;
        }
        check_and_copy(&copy, &lock, dry_run).await
    })
    .await
}

async fn check_and_copy(copy: &CopyTask, lock: &JobLock, dry_run: bool) -> Result<Copied> {
    let Comparison { preflights, unchanged, expected } = compare_databases(copy, lock).await?;
    if let Err(conflict) = unchanged.require_no_conflict(copy) {
        return if dry_run { Ok(unchanged.plus(expected)) } else { Err(conflict) };
    }
    let mut growth = Growth::default();
    preflights.iter().for_each(|preflight| growth += preflight.growth);
    let plans = Preflight::finish_together(preflights, Unedited::Keep).await?;
    lock.current_site().await?.check_quota_for(growth, allot_model::Role::Admin).await?;
    if dry_run {
        return Ok(unchanged.plus(expected));
    }

    let job = lock.update(|record| record.enqueue(Task::CopyItems(copy.clone()))).await?;
    let (first, totals) = (Mutex::new(Some(plans)), Mutex::new(unchanged));
    let attempt = || async {
        let checked = first.lock().take();
        match checked {
            Some(plans) => apply(copy, lock, plans, &totals).await,
            None => go_on(copy, lock, &totals).await,
        }
    };
    lock.finish(job, attempt).await?;
    match totals.into_inner() {
        totals if copy.on_conflict == ConflictPolicy::Refuse && totals.conflict_count > 0 => {
            let error = totals.conflict("All else was copied, but others wrote meanwhile");
            Err(Error { applied: Some(totals.applied), ..error })
        }
        totals => Ok(totals),
    }
}

/// Finishes a copy that was checked and begun. It leaves out what has become a conflict since.
pub(super) async fn resume_copy(copy: &CopyTask, lock: &JobLock) -> Result<()> {
    let outcome = go_on(copy, lock, &Mutex::default()).await;
    outcome.map_err(|error| error.at("Not counting what was copied before its server died"))
}

async fn go_on(copy: &CopyTask, lock: &JobLock, totals: &Mutex<Copied>) -> Result<()> {
    let Comparison { preflights, unchanged, .. } = compare_databases(copy, lock).await?;
    let Copied { removed, applied, .. } = *totals.lock();
    *totals.lock() = Copied { removed, applied, ..unchanged };
    let plans = Preflight::finish_together(preflights, Unedited::Keep)
        .await
        .map_err(|error| error.midway(applied))?;
    apply(copy, lock, plans, totals).await
}

async fn compare_databases(copy: &CopyTask, lock: &JobLock) -> Result<Comparison> {
    let mut found = Comparison::default();
    for key in &copy.collections {
        // The lock keeps the site in its place, and its indexes as they are.
        let site = lock.current_site().await?;
        let collection = site.collection_by_key(key)?;
        // A dry run takes a draft for the collection that it would become.
        let in_database = |database| collection.in_database(database).unwrap_or(collection.clone());
        let partition =
            |database| Partition::new(lock.store.clone(), site.clone(), database, in_database(database));
        let databases = Databases { source: partition(copy.from), target: partition(copy.to) };
        let (mut scan, mut preflight) = (Scan::default(), Preflight::new(databases.target.clone()));
        while let batch = site.load.paced(scan.next(&databases)).await?
            && !batch.is_empty()
        {
            lock.check()?;
            for (id, versions) in batch {
                let decision = decide(copy, &databases, &id, versions)?;
                match &decision.edit {
                    Some(edit) => preflight.add(edit)?,
                    None if decision.baseline.is_some() => preflight.add_unchanged(&id, decision.bytes)?,
                    None => {
                        found.unchanged.count(&decision, &collection.name, &id);
                        continue;
                    }
                }
                found.expected.count(&decision, &collection.name, &id);
            }
        }
        found.preflights.push(preflight);
    }
    Ok(found)
}

fn decide(copy: &CopyTask, databases: &Databases, id: &str, versions: Versions) -> Result<Decision> {
    let decision = databases.decide(versions, copy.mode, copy.on_conflict == ConflictPolicy::Overwrite);
    decision.map_err(|error| error.at(format_args!("Item {}", quoted(id))))
}

/// Copies everything before it removes anything, except items whose unique values another item needs.
async fn apply(
    copy: &CopyTask,
    lock: &JobLock,
    (plans, mut awaited): (Vec<Plan>, Awaited),
    totals: &Mutex<Copied>,
) -> Result<()> {
    let mut stepper = Stepper::new(&lock.store, &lock.current_site().await?.key);
    for phase in [Phase::Trade, Phase::Put, Phase::Remove] {
        let mut planned = copy.collections.iter().zip(&plans).collect_vec();
        if phase == Phase::Remove {
            // Items go before those that they refer to.
            planned.reverse();
        }
        for (key, plan) in planned {
            for step in plan.steps(phase) {
                let mut ids = step.as_slice();
                while !ids.is_empty() {
                    lock.check()?;
                    let work = |transaction, most: usize| {
                        let some = if phase == Phase::Trade { ids } else { &ids[..most.min(ids.len())] };
                        copy_some(copy, lock, transaction, key, some, phase, &awaited)
                    };
                    let committed = stepper.commit(work).await;
                    let (taken, done) = committed.map_err(|error| error.midway(totals.lock().applied))?;
                    awaited.written(key, &ids[..taken]);
                    let mut totals = totals.lock();
                    (*totals, ids) = (std::mem::take(&mut *totals).plus(done), &ids[taken..]);
                }
            }
        }
    }
    Ok(())
}

/// Compares the ids again inside the transaction, and writes them. Returns how many ids it had, and what it did.
async fn copy_some(
    copy: &CopyTask,
    lock: &JobLock,
    transaction: Transaction,
    key: &str,
    ids: &[String],
    phase: Phase,
    awaited: &Awaited,
) -> Result<(usize, Copied)> {
    let partition =
        |database| Partition::within(&lock.store, transaction.clone(), database, key, copy.by.clone());
    let databases = Databases { source: partition(copy.from)?, target: partition(copy.to)? };
    let (mut done, mut edits, mut baselines) = (Copied::default(), Vec::new(), Vec::new());
    for (id, versions) in databases.versions_of(ids, &transaction).await? {
        let decision = decide(copy, &databases, &id, versions)?;
        done.count(&decision, &databases.target.collection.name, &id);
        edits.extend(decision.edit);
        baselines.extend(decision.baseline.map(|baseline| (id, baseline)));
    }
    databases.target.write_edits(&edits, phase == Phase::Trade, awaited).await?;
    databases.write_baselines(baselines, &transaction).await?;
    Ok((ids.len(), done))
}

impl Copied {
    fn count(&mut self, decision: &Decision, collection: &str, id: &str) {
        self.applied += u64::from(decision.edit.is_some());
        match decision.outcome {
            CopyOutcome::Copied => self.copied += 1,
            CopyOutcome::Removed => self.removed += 1,
            CopyOutcome::Kept => self.kept += 1,
            CopyOutcome::Conflict => {
                self.conflict_count += 1;
                self.conflicts
                    .extend((self.conflicts.len() < CONFLICTS_LISTED).then(|| format!("{collection}/{id}")));
            }
            CopyOutcome::Ignored => {}
        }
    }

    fn plus(mut self, more: Self) -> Self {
        self.conflicts.extend(more.conflicts);
        self.conflicts.truncate(CONFLICTS_LISTED);
        Self {
            copied: self.copied + more.copied,
            removed: self.removed + more.removed,
            kept: self.kept + more.kept,
            conflict_count: self.conflict_count + more.conflict_count,
            applied: self.applied + more.applied,
            conflicts: self.conflicts,
        }
    }

    fn require_no_conflict(&self, copy: &CopyTask) -> Result<()> {
        let is_refused = copy.on_conflict == ConflictPolicy::Refuse && self.conflict_count > 0;
        if is_refused { Err(self.conflict("Nothing was copied")) } else { Ok(()) }
    }

    fn conflict(&self, outcome: &str) -> Error {
        let examples = itertools::join(self.conflicts.iter().take(3).map(|conflict| quoted(conflict)), ", ");
        error!(
            Conflict,
            "{outcome}: the copy would undo what was written to {} item(s) in its target, such as {examples}. \
             dryRun lists them, skipConflicts leaves them out, and overwrite lets the source win.",
            self.conflict_count
        )
    }
}
