//! The job that moves a site: copy, catch up, hold writes, catch up once more, switch.

use std::time::{Duration, Instant};

use bson::doc;

use super::{Move, RelocationState, Vacancy};
use crate::{
    ELECTION_WAIT, Error, Result, SiteRecord,
    catalog::{Awaited, Gate},
    clock,
    definitions::Definitions,
    jobs::{FailedJobState, Failure, JobKind, Lock, Queue, Task},
    refuse,
    transfer::{Chunk, Part, Sink, Source, Target},
};

/// A move fails for good when this many attempts have met a fault. A server's death is not counted.
const ATTEMPTS: i32 = 3;
/// How long new writes are held for those under way to end, before they are let go and the switch is put off.
const HOLD_PATIENCE: Duration = Duration::from_millis(250);
const POSTPONEMENTS: usize = 10;
const REPORT_PERIOD: Duration = Duration::from_millis(200);

impl Move {
    /// A worker that takes over before the switch copies from the start.
    pub(crate) async fn run(&self, lock: &Lock) -> Result<()> {
        let site = lock.record().await?;
        let cleanup = Lock::take(&lock.store, &site.key, Queue::Cleanup).await?;
        // An earlier move's copy is erased first, if its cluster is up.
        _ = cleanup.run_due_jobs().await;
        let mut held = None;
        if site.placement != self.to {
            match self.travel(lock, &site).await {
                Ok(since) => held = Some(since),
                Err(error) => return self.recover(lock, error).await,
            }
        }
        self.arrive(lock, held).await
    }

    /// Returns when writes were first held. They still are.
    async fn travel(&self, lock: &Lock, site: &SiteRecord) -> Result<Instant> {
        let store = &lock.store;
        tracing::info!(site = site.id, relocation = %self.relocation, to = ?self.to, "moving a site");
        self.set_gate(lock, Gate::Open).await?;
        let home = store.home(&self.from, &site.key)?;
        home.cluster.reach().await?;
        store.cluster(&self.to.cluster)?.reach().await?;
        let mut total = 0;
        for part in Part::all(&site.definitions) {
            total += part.shelf(&home).count_documents(part.range(&site.key)).await?.cast_signed();
        }
        store.report_state(self.relocation, RelocationState::Copying).await?;
        store.report(self.relocation, doc! {"copied": 0_i64, "total": total}).await?;

        let target = Target::clear(lock, &site.key, &self.to).await?;
        let mut cargo = Cargo { lock, plan: self, target, copied: 0, total, reported: Instant::now() };
        let mut source = Source::copy(&home, &site.key, &mut cargo).await?;
        store.report(self.relocation, doc! {"copied": cargo.copied, "total": cargo.copied}).await?;
        store.report_state(self.relocation, RelocationState::CatchingUp).await?;
        source.catch_up(&mut cargo).await?;

        store.report_state(self.relocation, RelocationState::Switching).await?;
        let held = self.hold_writes(&mut source, &mut cargo).await?;
        source.finish(&mut cargo).await?;
        while !lock.amend(|record| self.switch(record, &cargo.target)).await? {
            cargo.redefine().await?;
        }
        Ok(held)
    }

    /// Returns once no server has a write under way, and says since when new ones have waited.
    async fn hold_writes(&self, source: &mut Source, cargo: &mut Cargo<'_>) -> Result<Instant> {
        let (lock, mut postponed) = (cargo.lock, 0);
        loop {
            // Long folds, and servers that have gone silent, are waited for here, while writes go on.
            self.set_gate(lock, Gate::NoFolds).await?;
            lock.publish(Awaited::Writes).await?;
            source.catch_up(cargo).await?;

            let held = Instant::now();
            self.set_gate(lock, Gate::Held).await?;
            let (catalog, site) = (lock.store.catalog.clone(), lock.site.clone());
            let drained = tokio::spawn(async move { catalog.publish(&site, Awaited::Writes).await });
            let patience = if postponed < POSTPONEMENTS { HOLD_PATIENCE } else { ELECTION_WAIT };
            match tokio::time::timeout(patience, drained).await {
                Ok(drained) => return drained?.and(Ok(held)),
                Err(_) if postponed < POSTPONEMENTS => postponed += 1,
                Err(_) => {
                    refuse!(Timeout, "A write to the site did not end, so the site could not be switched.")
                }
            }
        }
    }

    /// False if a collection has changed since the target was last prepared.
    fn switch(&self, record: &mut SiteRecord, target: &Target) -> Result<bool> {
        self.require_owed(record)?;
        let is_ready = target.is_prepared_for(&record.definitions);
        if is_ready {
            record.placement = self.to.clone();
        }
        Ok(is_ready)
    }

    async fn arrive(&self, lock: &Lock, held: Option<Instant>) -> Result<()> {
        // Before any write reaches the target, or a server that still read the source could miss it.
        lock.publish(Awaited::Writes).await?;
        self.set_gate(lock, Gate::Open).await?;
        let pause_ms = held.map(|since| since.elapsed().as_millis() as i64);
        lock.store.report(self.relocation, doc! {"pauseMs": pause_ms}).await?;
        lock.store.report_state(self.relocation, RelocationState::Cleaning).await?;
        tracing::info!(site = lock.site, to = ?self.to, pause_ms, "moved a site");

        let excused = lock.publish(Awaited::Everything).await?.excused;
        let left =
            Vacancy { place: self.from.clone(), relocation: self.relocation, outcome: RelocationState::Done };
        lock.amend(|record| {
            self.require_owed(record)?;
            record.jobs.retain(|job| !matches!(job.task, Task::Move(_)));
            match excused {
                true => record.owe_from(clock::date_in(ELECTION_WAIT), Task::Vacate(left.clone())),
                false => record.owe(Task::Vacate(left.clone())),
            };
            Ok(())
        })
        .await
    }

    /// Lets writes go on after a failed attempt, and gives the move up unless another attempt may succeed.
    async fn recover(&self, lock: &Lock, error: Error) -> Result<()> {
        lock.check()?;
        let failures = lock.store.report_failure(self.relocation, &error.message).await.unwrap_or(0) + 1;
        let gives_up = !error.code.is_fault() || failures >= ATTEMPTS;
        let has_given_up = lock
            .amend(|record| {
                self.require_owed(record)?;
                // The switch may have been stored, although its answer was lost.
                let has_switched = record.placement == self.to;
                match (has_switched, gives_up) {
                    (true, _) => {}
                    (false, true) => record.abandon(self, RelocationState::Failed),
                    (false, false) => record.gate = Gate::Open,
                }
                Ok(gives_up && !has_switched)
            })
            .await?;
        if has_given_up {
            lock.store.report_end(self.relocation, RelocationState::Failed).await?;

            let (job, state) = (self.relocation, FailedJobState::Undone);
            let failure = Failure {
                job,
                site: &lock.site,
                kind: JobKind::Move,
                attempts: failures,
                state,
                error: &error,
            };
            lock.store.report_failed_job(failure).await;
            return Ok(());
        }
        refuse!(Unavailable, "{error}")
    }

    async fn set_gate(&self, lock: &Lock, gate: Gate) -> Result<()> {
        lock.amend(|record| self.require_owed(record).map(|()| record.gate = gate)).await
    }

    fn require_owed(&self, record: &SiteRecord) -> Result<()> {
        if record.current_move() != Some(self) {
            refuse!(Aborted, "The move was cancelled.");
        }
        Ok(())
    }
}

/// The site's documents on their way.
struct Cargo<'a> {
    lock: &'a Lock,
    plan: &'a Move,
    target: Target,
    copied: i64,
    total: i64,
    reported: Instant,
}

impl Sink for Cargo<'_> {
    async fn redefine(&mut self) -> Result<Definitions> {
        let record = self.lock.store.catalog.record(&self.lock.site).await?;
        self.plan.require_owed(&record)?;
        if self.plan.to.pool.is_some() {
            record.definitions.require_fit_for_pool(&self.lock.store.limits)?;
        }
        self.target.prepare(&record.definitions).await?;
        Ok(record.definitions)
    }

    async fn put(&mut self, chunk: Chunk) -> Result<()> {
        self.lock.check()?;
        self.plan.require_owed(&*self.lock.store.site(&self.lock.site).await?)?;
        self.target.put(&chunk).await?;
        self.copied += chunk.documents.len() as i64;
        if self.copied < self.total && self.reported.elapsed() > REPORT_PERIOD {
            self.reported = Instant::now();
            self.lock.store.report(self.plan.relocation, doc! {"copied": self.copied}).await?;
        }
        Ok(())
    }
}
