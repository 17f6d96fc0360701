//! Runs the jobs in a queue, and says which function does each kind of job.

use std::sync::Arc;

use allot_model::{Code, refuse};
use futures::future::BoxFuture;

use super::alter::{alter, tidy};
use super::copy::resume_copy;
use super::custom_indexes::prune_indexes;
use super::erase::erase;
use super::purge::{purge, purge_baselines, trim_history};
use super::relocation::{move_site, vacate};
use super::remove::{discard, finish_removal};
use crate::Result;
use crate::catalog::{Job, Queue, Task, no_such_site};
use crate::items::{purge_staged, write_staged};
use crate::metrics::{clear_days, purge_expired_months, purge_metric};
use crate::mongo::ELECTION_WAIT;
use crate::site::{JobLock, SiteHandle, Store};
use crate::webhooks::purge_webhook;

/// Takes the lock on a site's changes for a job that a caller waits for, and first runs the jobs before it.
pub(crate) async fn lock_changes(store: &Arc<Store>, site: &str) -> Result<JobLock> {
    let Ok(lock) = tokio::time::timeout(ELECTION_WAIT, JobLock::take(store, site, Queue::Changes)).await
    else {
        refuse!(
            Conflict,
            "The site is busy with another change, copy or move. Try again when that has ended."
        )
    };
    let lock = lock?;
    run_due_jobs(&lock).await?;
    Ok(lock)
}

/// Runs work under the site's lock, to its end even if the caller hangs up. That releases the handle.
pub(crate) async fn as_job<T, F>(
    handle: &SiteHandle,
    work: impl FnOnce(JobLock) -> F + Send + 'static,
) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send,
{
    handle.release();
    let (store, site) = (handle.store().clone(), handle.site().clone());
    let job = async move {
        let lock = lock_changes(&store, &site.id).await?;
        if store.catalog.record(&site.id).await?.key != site.key {
            return Err(no_such_site(&site.id));
        }
        work(lock).await
    };
    handle.store().run_to_end(|_| job).await
}

/// Runs the queue's due jobs in order. Fails only if a job that has just failed is still the first in the queue.
pub(super) fn run_due_jobs(lock: &JobLock) -> BoxFuture<'_, Result<()>> {
    // Boxed, since a move runs jobs itself.
    Box::pin(run_until_blocked(lock))
}

async fn run_until_blocked(lock: &JobLock) -> Result<()> {
    let mut faulted = None;
    loop {
        lock.check()?;
        let jobs = match lock.record().await {
            Err(error) if error.code == Code::SiteNotFound => return Ok(()),
            record => record?.into_jobs(),
        };
        let is_upgraded = lock.store.catalog.is_upgraded().await?;
        let Some((_, job)) = jobs.due(is_upgraded).find(|(queue, _)| *queue == lock.queue) else {
            return Ok(());
        };
        if let Some((_, error)) = faulted.take().filter(|(id, _)| *id == job.id) {
            return Err(error);
        }
        match lock.finish(job.id, || Box::pin(run_task(job, lock))).await {
            Err(error) if error.code.is_fault() => faulted = Some((job.id, error)),
            // Whoever asked for it is no longer there to be told.
            Err(error) if error.code != Code::SiteNotFound => {
                if let Some(state) = job.task.outcome_of_giving_up() {
                    lock.report(job.id, &job.task, job.faults.unwrap_or(0) + 1, state, &error).await;
                }
            }
            _ => {}
        }
    }
}

async fn run_task(job: &Job, lock: &JobLock) -> Result<()> {
    match &job.task {
        Task::AlterCollection { .. } => alter(lock, job.id).await.map(drop),
        Task::TidyCollection { collection } => tidy(lock, collection).await,
        Task::PruneIndexes { collection } => prune_indexes(lock, collection).await,
        Task::CopyItems(copy) => resume_copy(copy, lock).await,
        Task::WriteBulk { bulk, committed } => write_staged(lock, *bulk, *committed, &|_| {}).await.map(drop),
        Task::PurgeBulk { bulk } => purge_staged(lock, *bulk).await,
        Task::PurgeCollection { collection } => purge(lock, collection).await,
        Task::PurgeBaselines { collection } => purge_baselines(lock, collection).await,
        Task::TrimHistory { collection } => trim_history(lock, collection).await,
        Task::PurgeWebhook { webhook } => purge_webhook(lock, *webhook).await,
        Task::PurgeMetric { metric } => purge_metric(lock, *metric).await,
        Task::ClearMetric(clearing) => clear_days(clearing, lock).await,
        Task::EraseMember(erasure) => erase(erasure, lock).await,
        Task::Discard { key, place } => discard(lock, key, place).await,
        Task::ExpireMonths => purge_expired_months(lock).await,
        Task::Move(planned) => move_site(planned, lock).await,
        Task::Vacate(old_copy) => vacate(old_copy, lock).await,
        Task::Remove(removal) => finish_removal(removal, lock).await,
    }
}
