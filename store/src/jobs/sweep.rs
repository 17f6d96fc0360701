//! Looks for jobs that nobody is running.

use std::{sync::Arc, time::Duration};

use bson::doc;
use futures::TryStreamExt;
use itertools::Itertools;
use tokio::sync::{Notify, Semaphore};

use super::{Agenda, Lock, Queue};
use crate::{Result, Store, clock};

const PERIOD: Duration = Duration::from_secs(1);
/// How many queues each sweeper runs at once.
const WORKERS: usize = 8;

/// Clean-up has a sweeper of its own, so that it cannot keep all workers from the jobs that callers wait for.
#[derive(Default)]
pub(crate) struct Sweepers {
    cleanup: Notify,
    others: Notify,
}

impl Sweepers {
    /// Has them look now, and not at the end of their period.
    pub fn wake(&self) {
        self.cleanup.notify_one();
        self.others.notify_one();
    }
}

impl Store {
    /// Runs for as long as the server does.
    pub(crate) async fn sweep_jobs(self: Arc<Self>) {
        let sweep = async |woken: &Notify, takes: fn(Queue) -> bool| {
            let workers = Arc::new(Semaphore::new(WORKERS));
            loop {
                _ = tokio::time::timeout(PERIOD, woken.notified()).await;
                if let Err(error) = self.start_due_jobs(takes, &workers).await {
                    tracing::warn!(%error, "could not look for jobs");
                }
            }
        };
        tokio::join!(
            sweep(&self.sweepers.cleanup, |queue| queue == Queue::Cleanup),
            sweep(&self.sweepers.others, |queue| queue != Queue::Cleanup),
        );
    }

    async fn start_due_jobs(
        self: &Arc<Self>,
        takes: fn(Queue) -> bool,
        workers: &Arc<Semaphore>,
    ) -> Result<()> {
        let sites = self.catalog.sites.clone_with_type::<Agenda>();
        let due = sites.find(doc! {"jobs.due": {"$lte": clock::date()}});
        let mut due = due.projection(doc! {"key": 1, "placement": 1, "stage": 1, "jobs": 1}).await?;
        while let Some(site) = due.try_next().await? {
            let is_upgraded = self.catalog.is_upgraded().await?;
            let queues = site.due(is_upgraded).map(|(queue, _)| queue).filter(|queue| takes(*queue));
            for queue in queues.unique().collect_vec() {
                let worker = workers.clone().acquire_owned().await;
                let Some(lock) = Lock::try_take(self, &site.key, queue).await? else { continue };
                tokio::spawn(async move {
                    if let Err(error) = lock.run_due_jobs().await {
                        tracing::info!(site = lock.site, %error, "left a job for later");
                    }
                    drop(worker);
                });
            }
        }
        Ok(())
    }
}
