//! Looks for jobs that nobody is running.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use itertools::Itertools;
use tokio::sync::{Notify, Semaphore};
use tracing::Instrument;

use super::runner::run_due_jobs;
use crate::catalog::Queue;
use crate::site::{JobLock, Store};
use crate::{Result, task};

const PERIOD: Duration = Duration::from_secs(1);
/// How many queues each sweeper runs at once.
const WORKERS: usize = 8;

/// Runs for as long as the server does. Clean-up has workers of its own, so that it cannot delay the jobs that
/// callers wait for.
pub(crate) async fn sweep_jobs(store: Arc<Store>) {
    let sweep = async |woken: &Notify, takes: fn(Queue) -> bool| {
        let workers = Arc::new(Semaphore::new(WORKERS));
        loop {
            _ = tokio::time::timeout(PERIOD, woken.notified()).await;
            if let Err(error) = start_due_jobs(&store, takes, &workers).await {
                tracing::warn!(%error, "could not look for jobs");
            }
        }
    };
    tokio::join!(
        sweep(&store.jobs.cleanup_due, |queue| queue == Queue::Cleanup),
        sweep(&store.jobs.others_due, |queue| queue != Queue::Cleanup),
    );
}

async fn start_due_jobs(
    store: &Arc<Store>,
    takes: fn(Queue) -> bool,
    workers: &Arc<Semaphore>,
) -> Result<()> {
    let mut due = store.jobs.due().await?;
    while let Some(site) = due.try_next().await? {
        let is_upgraded = store.catalog.is_upgraded().await?;
        let queues = site.due(is_upgraded).map(|(queue, _)| queue).filter(|queue| takes(*queue));
        for queue in queues.unique().collect_vec() {
            let worker = workers.clone().acquire_owned().await;
            let Some(lock) = JobLock::try_take(store, &site.key, queue).await? else { continue };
            let span = task::context_of_job(&lock.site);
            let run = async move {
                if let Err(error) = run_due_jobs(&lock).await {
                    tracing::info!(%error, "left a job for later");
                }
                drop(worker);
            };
            tokio::spawn(run.instrument(span));
        }
    }
    Ok(())
}
