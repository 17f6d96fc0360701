//! The job that moves a site: copy, catch up, hold writes, catch up once more, switch.

use std::time::{Duration, Instant};

use allot_model::{Definitions, refuse};
use bson::doc;

use crate::catalog::{
    FailedJobState, JobKind, Move, OldCopy, Queue, RelocationState, SiteRecord, Task, WaitFor, WriteGate,
};
use crate::mongo::{Chunk, ELECTION_WAIT, Part, clock};
use crate::operations::runner::run_due_jobs;
use crate::operations::transfer::{Sink, Source, Target};
use crate::site::JobLock;
use crate::{Error, Result, task};

/// A move fails for good when this many attempts have met a fault. A server's death is not counted.
const ATTEMPTS: i32 = 3;
/// How long new writes are held while those under way end. After that they are let through, and the switch is tried
/// again.
const HOLD_TIMEOUT: Duration = Duration::from_millis(250);
const POSTPONEMENTS: usize = 10;
const REPORT_PERIOD: Duration = Duration::from_millis(200);

/// A worker that takes over before the switch copies from the start.
pub(crate) async fn move_site(plan: &Move, lock: &JobLock) -> Result<()> {
    let site = lock.record().await?;
    let cleanup = JobLock::take(&lock.store, &site.key, Queue::Cleanup).await?;
    // An earlier move's copy is erased first, if its cluster is up.
    _ = run_due_jobs(&cleanup).await;
    let mut held = None;
    if site.placement != plan.to {
        match copy_and_switch(plan, lock, &site).await {
            Ok(since) => held = Some(since),
            Err(error) => return recover(plan, lock, error).await,
        }
    }
    finish_move(plan, lock, held).await
}

/// Copies the site and switches its placement. Writes are still held when it returns, and it returns since when.
async fn copy_and_switch(plan: &Move, lock: &JobLock, site: &SiteRecord) -> Result<Instant> {
    let store = &lock.store;
    tracing::info!(site = site.id, relocation = %plan.relocation, to = ?plan.to, "moving a site");
    set_gate(plan, lock, WriteGate::Open).await?;
    let storage = store.clusters.storage(&plan.from, &site.key)?;
    storage.cluster.reach().await?;
    store.clusters.get(&plan.to.cluster)?.reach().await?;
    let mut total = 0;
    for part in Part::all(&site.definitions) {
        total += part.physical(&storage).count_documents(part.range(&site.key)).await?.cast_signed();
    }
    store.relocations.set_state(plan.relocation, RelocationState::Copying).await?;
    store.relocations.update(plan.relocation, doc! {"copied": 0_i64, "total": total}).await?;

    let target = Target::clear(lock, &site.key, &plan.to).await?;
    let mut sink = MoveSink { lock, plan, target, copied: 0, total, reported: Instant::now() };
    let mut source = Source::copy(&storage, &site.key, &mut sink).await?;
    store.relocations.update(plan.relocation, doc! {"copied": sink.copied, "total": sink.copied}).await?;
    store.relocations.set_state(plan.relocation, RelocationState::CatchingUp).await?;
    source.catch_up(&mut sink).await?;

    store.relocations.set_state(plan.relocation, RelocationState::Switching).await?;
    let held = hold_writes(plan, &mut source, &mut sink).await?;
    source.finish(&mut sink).await?;
    while !lock.amend(|record| switch(plan, record, &sink.target)).await? {
        sink.refresh_definitions().await?;
    }
    Ok(held)
}

/// Returns once no server has a write under way, and says since when new ones have waited.
async fn hold_writes(plan: &Move, source: &mut Source, sink: &mut MoveSink<'_>) -> Result<Instant> {
    let (lock, mut postponed) = (sink.lock, 0);
    loop {
        // Long folds, and servers that have gone silent, are waited for here, while writes go on.
        set_gate(plan, lock, WriteGate::NoFolds).await?;
        lock.publish(WaitFor::Writes).await?;
        source.catch_up(sink).await?;

        let held = Instant::now();
        set_gate(plan, lock, WriteGate::Held).await?;
        let (catalog, site) = (lock.store.catalog.clone(), lock.site.clone());
        let drained = task::spawn(async move { catalog.publish(&site, WaitFor::Writes).await });
        let max_wait = if postponed < POSTPONEMENTS { HOLD_TIMEOUT } else { ELECTION_WAIT };
        match tokio::time::timeout(max_wait, drained).await {
            Ok(drained) => return drained?.and(Ok(held)),
            Err(_) if postponed < POSTPONEMENTS => postponed += 1,
            Err(_) => {
                refuse!(Timeout, "A write to the site did not end, so the site could not be switched.")
            }
        }
    }
}

/// Points the record at the target. False if a collection has changed since the target was prepared for it.
fn switch(plan: &Move, record: &mut SiteRecord, target: &Target) -> Result<bool> {
    require_queued(plan, record)?;
    let is_ready = target.is_prepared_for(&record.definitions);
    if is_ready {
        record.placement = plan.to.clone();
    }
    Ok(is_ready)
}

async fn finish_move(plan: &Move, lock: &JobLock, held: Option<Instant>) -> Result<()> {
    // Every server must know the new placement before writes go on, or one that still read the source could miss them.
    lock.publish(WaitFor::Writes).await?;
    set_gate(plan, lock, WriteGate::Open).await?;
    let pause_ms = held.map(|since| since.elapsed().as_millis() as i64);
    lock.store.relocations.update(plan.relocation, doc! {"pauseMs": pause_ms}).await?;
    lock.store.relocations.set_state(plan.relocation, RelocationState::Cleaning).await?;
    tracing::info!(site = lock.site, to = ?plan.to, pause_ms, "moved a site");

    let lease_lapsed = lock.publish(WaitFor::Everything).await?.lease_lapsed;
    let left =
        OldCopy { place: plan.from.clone(), relocation: plan.relocation, outcome: RelocationState::Done };
    lock.amend(|record| {
        require_queued(plan, record)?;
        record.jobs.retain(|job| !matches!(job.task, Task::Move(_)));
        match lease_lapsed {
            true => record.enqueue_at(clock::date_in(ELECTION_WAIT), Task::Vacate(left.clone())),
            false => record.enqueue(Task::Vacate(left.clone())),
        };
        Ok(())
    })
    .await
}

/// Lets writes go on after a failed attempt, and gives the move up unless another attempt may succeed.
async fn recover(plan: &Move, lock: &JobLock, error: Error) -> Result<()> {
    lock.check()?;
    let failures =
        lock.store.relocations.count_failure(plan.relocation, &error.message).await.unwrap_or(0) + 1;
    let gives_up = !error.code.is_fault() || failures >= ATTEMPTS;
    let has_given_up = lock
        .amend(|record| {
            require_queued(plan, record)?;
            // The switch may have been stored, although its answer was lost.
            let has_switched = record.placement == plan.to;
            match (has_switched, gives_up) {
                (true, _) => {}
                (false, true) => record.abandon(plan, RelocationState::Failed),
                (false, false) => record.gate = WriteGate::Open,
            }
            Ok(gives_up && !has_switched)
        })
        .await?;
    if has_given_up {
        lock.store.relocations.end(plan.relocation, RelocationState::Failed).await?;

        let (job, state) = (plan.relocation, FailedJobState::Undone);
        lock.store.jobs.report_failure(job, &lock.site, JobKind::Move, state, failures, &error).await;
        return Ok(());
    }
    refuse!(Unavailable, "{error}")
}

async fn set_gate(plan: &Move, lock: &JobLock, gate: WriteGate) -> Result<()> {
    lock.amend(|record| require_queued(plan, record).map(|()| record.gate = gate)).await
}

fn require_queued(plan: &Move, record: &SiteRecord) -> Result<()> {
    if record.current_move() != Some(plan) {
        refuse!(Aborted, "The move was cancelled.");
    }
    Ok(())
}

/// Writes the copied documents to the target, and reports progress.
struct MoveSink<'a> {
    lock: &'a JobLock,
    plan: &'a Move,
    target: Target,
    copied: i64,
    total: i64,
    reported: Instant,
}

impl Sink for MoveSink<'_> {
    async fn refresh_definitions(&mut self) -> Result<Definitions> {
        let record = self.lock.store.catalog.record(&self.lock.site).await?;
        require_queued(self.plan, &record)?;
        if self.plan.to.pool.is_some() {
            record.definitions.require_fit_for_pool(&self.lock.store.limits)?;
        }
        self.target.prepare(&record.definitions).await?;
        Ok(record.definitions)
    }

    async fn put(&mut self, chunk: Chunk) -> Result<()> {
        self.lock.check()?;
        require_queued(self.plan, &*self.lock.store.site(&self.lock.site).await?)?;
        self.target.put(&chunk).await?;
        self.copied += chunk.documents.len() as i64;
        if self.copied < self.total && self.reported.elapsed() > REPORT_PERIOD {
            self.reported = Instant::now();
            self.lock.store.relocations.update(self.plan.relocation, doc! {"copied": self.copied}).await?;
        }
        Ok(())
    }
}
