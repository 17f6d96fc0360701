//! Runs a queue's jobs, and decides what becomes of one that fails.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bson::oid::ObjectId;
use futures::{FutureExt, future::BoxFuture};

use super::{FailedJobState, Failure, Lock, Queue, Task};
use crate::{
    Code, ELECTION_WAIT, Error, Result, SiteRecord, Store,
    catalog::{Awaited, Gate, Published},
    clock, refuse,
};

/// A change, a copy or a bulk write is given up when this many attempts have met a fault.
const ATTEMPTS: i32 = 3;
/// What cannot be undone gets more, if MongoDB was only out of reach: a long job may meet several elections.
const ATTEMPTS_OUT_OF_REACH: i32 = 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// What erases is never given up. It steps aside for twice as long after each fault, up to this.
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(300);

/// What follows a fault.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Sequel {
    RetryNow,
    RetryLater,
    GivenUp(FailedJobState),
}

impl Store {
    /// Takes the lock on a site's changes for a job that a caller waits for, and first runs the jobs before it.
    pub(crate) async fn lock(self: &Arc<Self>, site: &str) -> Result<Lock> {
        let Ok(lock) = tokio::time::timeout(ELECTION_WAIT, Lock::take(self, site, Queue::Changes)).await
        else {
            refuse!(
                Conflict,
                "The site is busy with another change, copy or move. Try again when that has ended."
            )
        };
        let lock = lock?;
        lock.run_due_jobs().await?;
        Ok(lock)
    }
}

impl Lock {
    /// Fails only if a job that met a fault is still first in the queue.
    pub fn run_due_jobs(&self) -> BoxFuture<'_, Result<()>> {
        // Boxed, since a move runs jobs itself.
        Box::pin(self.run_until_blocked())
    }

    async fn run_until_blocked(&self) -> Result<()> {
        let mut faulted = None;
        loop {
            self.check()?;
            let agenda = match self.record().await {
                Err(error) if error.code == Code::SiteNotFound => return Ok(()),
                record => record?.into_agenda(),
            };
            let is_upgraded = self.store.catalog.is_upgraded().await?;
            let Some((_, job)) = agenda.due(is_upgraded).find(|(queue, _)| *queue == self.queue) else {
                return Ok(());
            };
            if let Some((_, error)) = faulted.take().filter(|(id, _)| *id == job.id) {
                return Err(error);
            }
            match self.finish(job.id, || Box::pin(job.task.run(self))).await {
                Err(error) if error.code.is_fault() => faulted = Some((job.id, error)),
                // Whoever asked for it is no longer there to be told.
                Err(error) if error.code != Code::SiteNotFound => {
                    if let Some(state) = job.task.outcome_of_giving_up() {
                        self.report(job.id, &job.task, job.faults.unwrap_or(0) + 1, state, &error).await;
                    }
                }
                _ => {}
            }
        }
    }

    /// Runs a job's work until it succeeds, is refused, or is given up or put off for its faults.
    pub async fn finish<T, F>(&self, job: ObjectId, work: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            let outcome = AssertUnwindSafe(work()).catch_unwind().await;
            match outcome.unwrap_or_else(|_| Err(Error::internal("a job panicked"))) {
                Err(error) if error.code.is_fault() => match self.count_fault(job, &error).await? {
                    Sequel::RetryNow => tokio::time::sleep(RETRY_PAUSE).await,
                    Sequel::RetryLater => {
                        return Err(Error {
                            applied: None,
                            ..error.at("It is not finished, and will go on by itself")
                        });
                    }
                    Sequel::GivenUp(FailedJobState::Undone) => {
                        return Err(error.at("It failed, and was undone"));
                    }
                    Sequel::GivenUp(_) => return Err(stopped(error)),
                },
                outcome => return self.settle(job).await.and(outcome),
            }
        }
    }

    /// Owes a task once more, for later, if a server that was not waited for could undo its work.
    pub async fn repeat_if_excused(&self, published: Published, task: Task) -> Result<()> {
        let again = |record: &mut SiteRecord| {
            record.owe_after(published, task.clone());
            Ok(())
        };
        if published.excused { self.amend(again).await } else { Ok(()) }
    }

    async fn settle(&self, job: ObjectId) -> Result<()> {
        let settle = |record: &mut SiteRecord| {
            record.settle(job);
            Ok(!record.jobs.is_empty())
        };
        match self.amend(settle).await {
            Ok(true) => self.store.sweepers.wake(),
            Err(error) if error.code != Code::SiteNotFound => return Err(error),
            _ => {}
        }
        self.store.withdraw_failure(job).await;
        Ok(())
    }

    /// Fails if the job is no longer this worker's, which is no fault of the job.
    async fn count_fault(&self, id: ObjectId, error: &Error) -> Result<Sequel> {
        self.check()?;
        let count = |record: &mut SiteRecord| {
            self.make_way(record)?;
            let is_down = self.store.clusters.get(&record.placement.cluster).is_none_or(|it| !it.is_up());
            let job = record.jobs.iter_mut().find(|job| job.id == id).ok_or_else(|| error.clone())?;
            let (task, faults) = (job.task.clone(), job.faults.unwrap_or(0) + 1);
            let sequel = match task.outcome_of_giving_up() {
                // What cannot be undone waits for its cluster, however long that takes.
                Some(FailedJobState::Stopped) if is_down => return Ok((task, faults, Sequel::RetryLater)),
                Some(FailedJobState::Stopped)
                    if error.code == Code::Unavailable && faults < ATTEMPTS_OUT_OF_REACH =>
                {
                    Sequel::RetryNow
                }
                Some(state) if faults >= ATTEMPTS => Sequel::GivenUp(state),
                Some(_) => Sequel::RetryNow,
                None => Sequel::RetryLater,
            };
            job.faults = Some(faults);
            match (sequel, &task) {
                (Sequel::GivenUp(_), _) => record.give_up(id, &task),
                (Sequel::RetryNow, _) | (_, Task::Move(_)) => {}
                (Sequel::RetryLater, _) => {
                    let pause = Duration::from_secs(1 << faults.min(10)).min(LONGEST_POSTPONEMENT);
                    job.due = clock::date_in(pause);
                }
            }
            if let Task::ClearMetric(_) = task {
                record.gate = Gate::Open;
            }
            Ok((task, faults, sequel))
        };
        let (task, faults, sequel) = self.amend(count).await?;
        let state = if let Sequel::GivenUp(state) = sequel { state } else { FailedJobState::Retrying };
        let told = if state == FailedJobState::Stopped { stopped(error.clone()) } else { error.clone() };
        self.report(id, &task, faults, state, &told).await;
        if state != FailedJobState::Retrying {
            self.publish(Awaited::Everything).await?;
            self.store.sweepers.wake();
        }
        Ok(sequel)
    }

    async fn report(&self, job: ObjectId, task: &Task, attempts: i32, state: FailedJobState, error: &Error) {
        self.store
            .report_failed_job(Failure { job, site: &self.site, kind: task.kind(), attempts, state, error })
            .await;
    }
}

fn stopped(fault: Error) -> Error {
    match fault.applied {
        Some(items) => fault.after_changing(items),
        None => fault.at("It stopped, and may have changed some items"),
    }
}

impl Task {
    /// None for what must be done in the end, and for a move, which counts its own attempts.
    fn outcome_of_giving_up(&self) -> Option<FailedJobState> {
        match self {
            Self::AlterCollection { .. } => Some(FailedJobState::Undone),
            Self::CopyItems(_) | Self::WriteBulk { .. } => Some(FailedJobState::Stopped),
            _ => None,
        }
    }
}

impl SiteRecord {
    fn give_up(&mut self, job: ObjectId, task: &Task) {
        if let Task::AlterCollection { collection } = task {
            self.undo_change(collection);
        }
        self.settle(job);
    }
}
