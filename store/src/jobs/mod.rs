//! Work that outlives a request, and the server that began it.
//!
//! A job lies in its site's record, stored in one write with the change that calls for it. Whoever holds the
//! site's [`Lock`] runs its jobs in order. Each step of a job can run twice.

mod lock;

use std::{sync::Arc, time::Duration};

use bson::{DateTime, Document, doc, oid::ObjectId};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

pub(crate) use self::lock::Lock;
use crate::{
    Code, ELECTION_WAIT, Result, SiteRecord, Store,
    catalog::Published,
    items, metrics, refuse,
    relocation::{Move, Vacancy},
    sites::{Removal, prune_indexes},
};

/// How often a server looks for jobs that nobody is running.
const SWEEP: Duration = Duration::from_secs(1);
/// How many sites' jobs a server runs in the background at once.
const WORKERS: usize = 8;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Job {
    pub id: ObjectId,
    pub due: DateTime,
    pub task: Task,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind")]
pub(crate) enum Task {
    /// Brings a collection's items to its next definition, and then shows that.
    AlterCollection {
        collection: String,
    },
    /// Takes out of a collection's items what its definition no longer has.
    TidyCollection {
        collection: String,
    },
    /// Drops the custom indexes that a collection's definition does not have.
    PruneIndexes {
        collection: String,
    },
    CopyItems(items::Copy),
    /// Erases the items of a removed collection.
    PurgeCollection {
        collection: String,
    },
    /// Erases all that was recorded for a removed metric.
    PurgeMetric {
        metric: u32,
    },
    /// Erases the months that the metrics no longer keep.
    ExpireMonths,
    Move(Move),
    Vacate(Vacancy),
    Remove(Removal),
}

impl Task {
    async fn run(&self, lock: &Lock) -> Result<()> {
        match self {
            Self::AlterCollection { collection } => items::alter(lock, collection).await.map(drop),
            Self::TidyCollection { collection } => items::tidy(lock, collection).await,
            Self::PruneIndexes { collection } => prune_indexes(lock, collection).await,
            Self::CopyItems(copy) => copy.run(lock).await.map(drop),
            Self::PurgeCollection { collection } => items::purge(lock, collection).await,
            Self::PurgeMetric { metric } => metrics::purge::metric(lock, *metric).await,
            Self::ExpireMonths => metrics::purge::expired_months(lock).await,
            Self::Move(planned) => planned.run(lock).await,
            Self::Vacate(vacancy) => vacancy.run(lock).await,
            Self::Remove(removal) => removal.run(lock).await,
        }
    }
}

impl SiteRecord {
    /// Adds a job that is due at once.
    pub(crate) fn owe(&mut self, task: Task) -> ObjectId {
        // The epoch, so that no server's clock can hold it back.
        self.owe_from(DateTime::from_millis(0), task)
    }

    /// Adds a job for when the servers that a publisher excused can no longer be at work, if it excused any.
    pub(crate) fn owe_after(&mut self, published: Published, task: Task) {
        if published.excused {
            self.owe_from(DateTime::now().saturating_add_duration(ELECTION_WAIT), task);
        }
    }

    pub(crate) fn owe_from(&mut self, due: DateTime, task: Task) -> ObjectId {
        let id = ObjectId::new();
        self.jobs.push(Job { id, due, task });
        id
    }

    pub(crate) fn settle(&mut self, job: ObjectId) {
        self.jobs.retain(|owed| owed.id != job);
    }
}

impl Store {
    /// Takes a site's lock for a job that a caller waits for, and first runs the jobs before it.
    pub(crate) async fn lock(self: &Arc<Self>, site: &str) -> Result<Lock> {
        let began = tokio::time::Instant::now();
        while began.elapsed() < ELECTION_WAIT {
            if let Some(lock) = Lock::try_take(self, site).await? {
                lock.run_due_jobs().await?;
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        refuse!(
            Conflict,
            "The site is busy with another change, copy or move. Try again when that has ended."
        )
    }

    /// Runs for as long as the server does.
    pub(crate) async fn sweep_jobs(self: &Arc<Self>) {
        let workers = Arc::new(Semaphore::new(WORKERS));
        loop {
            _ = tokio::time::timeout(SWEEP, self.jobs_due.notified()).await;
            if let Err(error) = self.start_due_jobs(&workers).await {
                tracing::warn!(%error, "could not look for jobs");
            }
        }
    }

    async fn start_due_jobs(self: &Arc<Self>, workers: &Arc<Semaphore>) -> Result<()> {
        let sites = self.catalog.sites.clone_with_type::<Document>();
        let mut due =
            sites.find(doc! {"jobs.due": {"$lte": DateTime::now()}}).projection(doc! {"_id": 1}).await?;
        while let Some(site) = due.try_next().await?
            && let Ok(worker) = workers.clone().acquire_owned().await
        {
            let Some(lock) = Lock::try_take(self, site.get_str("_id")?).await? else { continue };
            tokio::spawn(async move {
                if let Err(error) = lock.run_due_jobs().await {
                    tracing::warn!(site = lock.site, %error, "a job failed, and will be tried again");
                }
                drop(worker);
            });
        }
        Ok(())
    }
}

impl Lock {
    /// A job that is refused for good is dropped. One that meets a fault stays, to be tried again.
    pub async fn run_due_jobs(&self) -> Result<()> {
        loop {
            let jobs = match self.store.catalog.record(&self.site).await {
                Err(error) if error.code == Code::SiteNotFound => return Ok(()),
                record => record?.jobs,
            };
            let Some(job) = jobs.into_iter().find(|job| job.due <= DateTime::now()) else { return Ok(()) };
            match self.finish(job.id, Box::pin(job.task.run(self))).await {
                Err(error) if error.code.is_fault() => return Err(error),
                Err(error) => tracing::info!(site = self.site, %error, "a job was refused"),
                Ok(()) => {}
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

    /// Runs a job's work, then strikes the job off unless a fault cut the work short.
    pub async fn finish<T>(&self, job: ObjectId, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = work.await;
        if !outcome.as_ref().is_err_and(|error| error.code.is_fault()) {
            let settle = |record: &mut SiteRecord| {
                record.settle(job);
                Ok(())
            };
            let settled = self.amend(settle).await;
            settled.or_else(|error| if error.code == Code::SiteNotFound { Ok(()) } else { Err(error) })?;
        }
        outcome
    }
}
