//! Copies items between a site's two databases, which is how a site publishes.
//!
//! Copying an item twice does no harm, so nothing is staged: a server that takes the job over compares afresh.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    compare::{Decision, Fate, Scan, Sides},
    rehearsal::{Phase, Plan, Rehearsal},
    step::Stepper,
};
use crate::{
    Code, Database, Error, Result, Visit,
    items::{Partition, Transaction},
    jobs::{Lock, Task},
    quoted, refuse,
    sites::Growth,
};

const CONFLICTS_LISTED: usize = 1000;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CopyMode {
    /// Adds and overwrites.
    Merge,
    /// Also removes the items that the source lacks.
    Replace,
}

/// What to do where copying would undo a write to the target.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    Refuse,
    Skip,
    /// What a copy that was stored in format 1 does.
    #[default]
    Overwrite,
}

pub struct CopyRequest {
    pub from: Database,
    pub to: Database,
    pub collections: Vec<String>,
    pub mode: CopyMode,
    pub on_conflict: OnConflict,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Copied {
    pub copied: u64,
    pub removed: u64,
    pub kept: u64,
    /// The first of them, each as `posts/ID`.
    pub conflicts: Vec<String>,
    conflict_count: u64,
    /// How many items were written or removed.
    applied: u64,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Copy {
    from: Database,
    to: Database,
    /// Their keys.
    collections: Vec<String>,
    mode: CopyMode,
    #[serde(default)]
    on_conflict: OnConflict,
}

/// What comparing the two databases has found.
#[derive(Default)]
struct Comparison {
    /// One for each collection.
    rehearsals: Vec<Rehearsal>,
    /// Of the ids that need no step, and of those that do.
    settled: Copied,
    expected: Copied,
}

impl Visit {
    pub async fn copy_items(&self, request: CopyRequest) -> Result<Copied> {
        let CopyRequest { from, to, collections, mode, mut on_conflict, dry_run } = request;
        self.require_live_admin("copy items")?;
        if from == to {
            refuse!(BadInput, "from and to are both {from}. Name the two different databases.");
        }
        let keys = collections.iter().map(|name| Ok(self.site().definitions.collection(name)?.key.clone()));
        let collections = keys.collect::<Result<indexmap::IndexSet<_>>>()?.into_iter().collect();
        let catalog = &self.store().catalog;
        if dry_run {
            catalog.require_upgraded("A dry run").await?;
        } else if on_conflict == OnConflict::Skip || catalog.is_upgraded().await? {
            self.upgrade("skipConflicts").await?;
        } else {
            // An older server keeps no baselines, and may be the one that gets the request or finishes the job.
            on_conflict = OnConflict::Overwrite;
        }
        let copy = Copy { from, to, collections, mode, on_conflict };
        self.as_job(async move |lock| copy.run(&lock, dry_run).await).await
    }
}

impl Copy {
    async fn run(&self, lock: &Lock, dry_run: bool) -> Result<Copied> {
        let Comparison { rehearsals, settled, expected } = self.compare(lock).await?;
        if self.on_conflict == OnConflict::Refuse && settled.conflict_count > 0 {
            return if dry_run {
                Ok(settled.plus(expected))
            } else {
                Err(settled.conflict("Nothing was copied"))
            };
        }
        let mut growth = Growth::default();
        rehearsals.iter().for_each(|rehearsal| growth += rehearsal.growth);
        let plans = finish(rehearsals).await?;
        lock.store.require_room_for(&lock.current_site().await?, growth).await?;
        if dry_run {
            return Ok(settled.plus(expected));
        }

        let job = lock.amend(|record| Ok(record.owe(Task::CopyItems(self.clone())))).await?;
        let (first, totals) = (Mutex::new(Some(plans)), Mutex::new(settled));
        let attempt = || async {
            let checked = first.lock().take();
            match checked {
                Some(plans) => self.apply(lock, plans, &totals).await,
                None => self.go_on(lock, &totals).await,
            }
        };
        lock.finish(job, attempt).await?;
        match totals.into_inner() {
            totals if self.on_conflict == OnConflict::Refuse && totals.conflict_count > 0 => {
                let error = totals.conflict("All else was copied, but others wrote meanwhile");
                Err(Error { applied: Some(totals.applied), ..error })
            }
            totals => Ok(totals),
        }
    }

    /// Finishes a copy that was checked and begun. It leaves out what has become a conflict since.
    pub async fn resume(&self, lock: &Lock) -> Result<()> {
        let outcome = self.go_on(lock, &Mutex::default()).await;
        outcome.map_err(|error| error.at("Not counting what was copied before its server died"))
    }

    async fn go_on(&self, lock: &Lock, totals: &Mutex<Copied>) -> Result<()> {
        let Comparison { rehearsals, settled, .. } = self.compare(lock).await?;
        let Copied { removed, applied, .. } = *totals.lock();
        *totals.lock() = Copied { removed, applied, ..settled };
        let plans = finish(rehearsals).await.map_err(|error| error.midway(applied))?;
        self.apply(lock, plans, totals).await
    }

    async fn compare(&self, lock: &Lock) -> Result<Comparison> {
        let mut found = Comparison::default();
        for key in &self.collections {
            // The lock keeps the site in its place, and its indexes as they are.
            let site = lock.current_site().await?;
            let collection = site.collection_by_key(key)?;
            let partition =
                |database| Partition::new(lock.store.clone(), site.clone(), database, collection.clone());
            let sides = Sides { source: partition(self.from), target: partition(self.to) };
            let (mut scan, mut rehearsal) = (Scan::default(), Rehearsal::new(sides.target.clone()));
            while let batch = site.paced(scan.next(&sides)).await?
                && !batch.is_empty()
            {
                lock.check()?;
                for (id, versions) in batch {
                    let decision = self.decide(&sides, &id, versions)?;
                    match &decision.edit {
                        Some(edit) => rehearsal.add(edit)?,
                        None if decision.baseline.is_some() => {
                            rehearsal.add_unchanged(&id, decision.bytes)?
                        }
                        None => {
                            found.settled.count(&decision, &collection.name, &id);
                            continue;
                        }
                    }
                    found.expected.count(&decision, &collection.name, &id);
                }
            }
            found.rehearsals.push(rehearsal);
        }
        Ok(found)
    }

    fn decide(&self, sides: &Sides, id: &str, versions: super::compare::Versions) -> Result<Decision> {
        let decision = sides.decide(versions, self.mode, self.on_conflict == OnConflict::Overwrite);
        decision.map_err(|error| error.at(format_args!("Item {}", quoted(id))))
    }

    /// Removes nothing from any collection until all else is copied, but for items whose unique values are needed.
    async fn apply(&self, lock: &Lock, plans: Vec<Plan>, totals: &Mutex<Copied>) -> Result<()> {
        let mut stepper = Stepper::new(&lock.store, &lock.current_site().await?.key);
        for phase in [Phase::Trade, Phase::Put, Phase::Remove] {
            for (key, plan) in self.collections.iter().zip(&plans) {
                for step in plan.steps(phase) {
                    let mut ids = step.as_slice();
                    while !ids.is_empty() {
                        lock.check()?;
                        let work = |transaction, most: usize| {
                            let some = if phase == Phase::Trade { ids } else { &ids[..most.min(ids.len())] };
                            self.copy_some(lock, transaction, key, some, phase)
                        };
                        let committed = stepper.commit(work).await;
                        let (taken, done) = committed.map_err(|error| error.midway(totals.lock().applied))?;
                        let mut totals = totals.lock();
                        (*totals, ids) = (std::mem::take(&mut *totals).plus(done), &ids[taken..]);
                    }
                }
            }
        }
        Ok(())
    }

    /// Decides on each id again, as it is in the transaction. Returns how many it was given, and what it did.
    async fn copy_some(
        &self,
        lock: &Lock,
        transaction: Transaction,
        key: &str,
        ids: &[String],
        phase: Phase,
    ) -> Result<(usize, Copied)> {
        let partition = |database| Partition::within(&lock.store, transaction.clone(), database, key);
        let sides = Sides { source: partition(self.from)?, target: partition(self.to)? };
        let (mut done, mut edits, mut baselines) = (Copied::default(), Vec::new(), Vec::new());
        for (id, versions) in sides.versions_of(ids, &transaction).await? {
            let decision = self.decide(&sides, &id, versions)?;
            done.count(&decision, &sides.target.collection.name, &id);
            edits.extend(decision.edit);
            baselines.extend(decision.baseline.map(|baseline| (id, baseline)));
        }
        sides.target.write_edits(&edits, phase == Phase::Trade).await?;
        sides.write_baselines(baselines, &transaction).await?;
        Ok((ids.len(), done))
    }
}

async fn finish(rehearsals: Vec<Rehearsal>) -> Result<Vec<Plan>> {
    let mut plans = Vec::new();
    for rehearsal in rehearsals {
        plans.push(rehearsal.finish().await?);
    }
    Ok(plans)
}

impl Copied {
    fn count(&mut self, decision: &Decision, collection: &str, id: &str) {
        self.applied += u64::from(decision.edit.is_some());
        match decision.fate {
            Fate::Copied => self.copied += 1,
            Fate::Removed => self.removed += 1,
            Fate::Kept => self.kept += 1,
            Fate::Conflict => {
                self.conflict_count += 1;
                self.conflicts
                    .extend((self.conflicts.len() < CONFLICTS_LISTED).then(|| format!("{collection}/{id}")));
            }
            Fate::Ignored => {}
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

    fn conflict(&self, outcome: &str) -> Error {
        let examples = itertools::join(self.conflicts.iter().take(3).map(|conflict| quoted(conflict)), ", ");
        Code::Conflict.because(format!(
            "{outcome}: the copy would undo what was written to {} item(s) in its target, such as {examples}. \
             dryRun lists them, skipConflicts leaves them out, and overwrite lets the source win.",
            self.conflict_count
        ))
    }
}
