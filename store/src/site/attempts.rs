//! Tries a job until it ends, and decides what becomes of one that fails.

use std::{panic::AssertUnwindSafe, time::Duration};

use allot_model::Code;
use bson::oid::ObjectId;
use futures::FutureExt;

use super::lock::JobLock;
use crate::catalog::{FailedJobState, Published, SiteRecord, Task, WaitFor, WriteGate};
use crate::mongo::clock;
use crate::{Error, Result};

/// A change, a copy or a bulk write is given up when this many attempts have met a fault.
const ATTEMPTS: i32 = 3;
/// The attempts that a copy or a bulk write gets if MongoDB was unreachable. It cannot be undone, and may meet several
/// elections.
const ATTEMPTS_OUT_OF_REACH: i32 = 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// A job that erases is never given up. After each failure it waits twice as long, up to this.
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(300);

/// What is done with a job after a failed attempt.
#[derive(Clone, Copy, Eq, PartialEq)]
enum NextStep {
    RetryNow,
    RetryLater,
    GivenUp(FailedJobState),
}

impl JobLock {
    /// Runs a job's work until it succeeds, is refused, or is given up or put off for its faults.
    pub async fn finish<T, F>(&self, job: ObjectId, work: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            let outcome = AssertUnwindSafe(work()).catch_unwind().await;
            match outcome.unwrap_or_else(|_| Err(Error::internal("a job panicked"))) {
                Err(error) if error.code.is_fault() => match self.count_fault(job, &error).await? {
                    NextStep::RetryNow => tokio::time::sleep(RETRY_PAUSE).await,
                    NextStep::RetryLater => {
                        return Err(Error {
                            applied: None,
                            ..error.at("It is not finished, and will go on by itself")
                        });
                    }
                    NextStep::GivenUp(FailedJobState::Undone) => {
                        return Err(error.at("It failed, and was undone"));
                    }
                    NextStep::GivenUp(_) => return Err(stopped(error)),
                },
                outcome => return self.complete(job).await.and(outcome),
            }
        }
    }

    /// Enqueues the task again for later, if a server that was not waited for might still undo its work.
    pub async fn repeat_if_lapsed(&self, published: Published, task: Task) -> Result<()> {
        let again = |record: &mut SiteRecord| record.enqueue_if_lapsed(published, task.clone());
        if published.lease_lapsed { self.update(again).await } else { Ok(()) }
    }

    /// The job's last change to the record may have taken it off the list already.
    async fn complete(&self, job: ObjectId) -> Result<()> {
        let complete = async {
            let mut jobs = self.record().await?.jobs;
            if jobs.iter().any(|queued| queued.id == job) {
                let complete = |record: &mut SiteRecord| {
                    record.complete(job);
                    record.jobs.clone()
                };
                jobs = self.update(complete).await?;
            }
            Result::<_>::Ok(!jobs.is_empty())
        };
        match complete.await {
            Ok(true) => self.store.jobs.wake(),
            Err(error) if error.code != Code::SiteNotFound => return Err(error),
            _ => {}
        }
        self.store.jobs.withdraw_failure(job).await;
        Ok(())
    }

    /// Counts a failed attempt, and decides what happens next. It counts nothing, and fails, if this server has lost
    /// the lock.
    async fn count_fault(&self, id: ObjectId, error: &Error) -> Result<NextStep> {
        self.check()?;
        let count = |record: &mut SiteRecord| {
            self.make_way(record)?;
            let is_down = !self.store.clusters.is_up(&record.placement.cluster);
            let job = record.jobs.iter_mut().find(|job| job.id == id).ok_or_else(|| error.clone())?;
            let (task, faults) = (job.task.clone(), job.faults.unwrap_or(0) + 1);
            let next_step = match task.outcome_of_giving_up() {
                // What cannot be undone waits for its cluster, however long that takes.
                Some(FailedJobState::Stopped) if is_down => return Ok((task, faults, NextStep::RetryLater)),
                Some(FailedJobState::Stopped)
                    if error.code == Code::Unavailable && faults < ATTEMPTS_OUT_OF_REACH =>
                {
                    NextStep::RetryNow
                }
                Some(state) if faults >= ATTEMPTS => NextStep::GivenUp(state),
                Some(_) => NextStep::RetryNow,
                None => NextStep::RetryLater,
            };
            job.faults = Some(faults);
            match (next_step, &task) {
                (NextStep::GivenUp(_), _) => record.give_up(id, &task),
                (NextStep::RetryNow, _) | (_, Task::Move(_)) => {}
                (NextStep::RetryLater, _) => {
                    let pause = Duration::from_secs(1 << faults.min(10)).min(LONGEST_POSTPONEMENT);
                    job.due = clock::date_in(pause);
                }
            }
            if let Task::ClearMetric(_) | Task::EraseMember(_) = task {
                record.gate = WriteGate::Open;
            }
            Ok((task, faults, next_step))
        };
        let (task, faults, next_step) = self.amend(count).await?;
        let state = if let NextStep::GivenUp(state) = next_step { state } else { FailedJobState::Retrying };
        let told = if state == FailedJobState::Stopped { stopped(error.clone()) } else { error.clone() };
        self.report(id, &task, faults, state, &told).await;
        if state != FailedJobState::Retrying {
            self.publish(WaitFor::Everything).await?;
            self.store.jobs.wake();
        }
        Ok(next_step)
    }

    pub async fn report(
        &self,
        job: ObjectId,
        task: &Task,
        attempts: i32,
        state: FailedJobState,
        error: &Error,
    ) {
        self.store.jobs.report_failure(job, &self.site, task.kind(), state, attempts, error).await;
    }
}

fn stopped(fault: Error) -> Error {
    match fault.applied {
        Some(items) => fault.after_changing(items),
        None => fault.at("It stopped, and may have changed some items"),
    }
}
