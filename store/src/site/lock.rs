//! The right to run one of a site's queues of jobs.

use std::{sync::Arc, time::Duration};

use allot_model::refuse;
use bson::Document;
use futures::TryStreamExt;

use super::{permit::WritePermit, store::Store, version::Site};
use crate::catalog::{HeldLock, Published, Queue, SiteRecord, Task, WaitFor, WriteGate, id_of, no_such_site};
use crate::mongo::PhysicalCollection;
use crate::{Result, task};

/// A job does its work through this. The lock is released when it is dropped.
pub(crate) struct JobLock {
    pub store: Arc<Store>,
    /// The site's id.
    pub site: String,
    pub queue: Queue,
    /// The site's key, to notice that the site was removed and its id reused. None for the queue of changes, whose lock
    /// a removal needs.
    key: Option<String>,
    held: HeldLock,
}

impl JobLock {
    /// Waits until no one else holds the lock. For the queue of changes, `site_key` may be the site's id.
    pub async fn take(store: &Arc<Store>, site_key: &str, queue: Queue) -> Result<Self> {
        loop {
            // A task of its own, so that a lock which is taken just as its caller gives up is released.
            let (store, site_key) = (store.clone(), site_key.to_owned());
            if let Some(lock) =
                task::spawn(async move { Self::try_take(&store, &site_key, queue).await }).await??
            {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    pub async fn try_take(store: &Arc<Store>, site_key: &str, queue: Queue) -> Result<Option<Self>> {
        let (site, key) =
            (id_of(site_key).to_owned(), (queue != Queue::Changes).then(|| site_key.to_owned()));
        let held = store.jobs.try_lock(site_key, queue).await?;
        Ok(held.map(|held| Self { store: store.clone(), site, queue, key, held }))
    }

    /// Call this between batches, so that a replaced or stopping worker gives up soon.
    pub fn check(&self) -> Result<()> {
        if self.held.is_lost() || self.store.stopping.is_cancelled() {
            refuse!(Unavailable, "This server had to give the work up. Another will finish it.");
        }
        Ok(())
    }

    /// Like [`Self::check`], but asks the catalog.
    pub async fn confirm(&self) -> Result<()> {
        self.held.refresh().await?;
        self.check()
    }

    /// The site's record, read anew.
    pub async fn record(&self) -> Result<SiteRecord> {
        let record = self.store.catalog.record(&self.site).await?;
        self.require_same_site(&record).and(Ok(record))
    }

    /// Waits for the bulk writes that have begun to change items, but not for any that begin later. Returns the record.
    pub async fn await_bulk_writes(&self) -> Result<SiteRecord> {
        let mut record = self.record().await?;
        for job in record
            .jobs
            .clone()
            .iter()
            .filter(|job| matches!(job.task, Task::WriteBulk { committed: true, .. }))
        {
            while record.has_job(&job.task) {
                self.check()?;
                tokio::time::sleep(Duration::from_millis(100)).await;
                record = self.record().await?;
            }
        }
        Ok(record)
    }

    /// The site as this server has it, for the next batch of a job.
    pub async fn current_site(&self) -> Result<Arc<Site>> {
        self.check()?;
        let site = self.store.site(&self.site).await?;
        self.require_same_site(&site).and_then(|()| self.make_way(&site)).and(Ok(site))
    }

    /// Interrupts clean-up while a move waits for its lock. It goes on wherever the site then lies.
    pub(super) fn make_way(&self, site: &SiteRecord) -> Result<()> {
        if self.queue == Queue::Cleanup && site.current_move().is_some() {
            refuse!(Unavailable, "Clean-up makes way for a move.");
        }
        Ok(())
    }

    fn require_same_site(&self, site: &SiteRecord) -> Result<()> {
        if self.key.as_ref().is_some_and(|key| *key != site.key) {
            Err(no_such_site(&self.site))
        } else {
            Ok(())
        }
    }

    /// Commits a change to the site's record, which a replaced worker cannot do.
    pub async fn amend<T>(&self, mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send) -> Result<T> {
        loop {
            let mut record = self.record().await?;
            self.confirm().await?;
            let (unchanged, outcome) = (record.unchanged(), change(&mut record)?);
            if self.store.catalog.replace(unchanged, record).await? {
                return Ok(outcome);
            }
        }
    }

    /// As [`Self::amend`], for a change that cannot be refused.
    pub async fn update<T>(&self, change: impl Fn(&mut SiteRecord) -> T + Send + Sync) -> Result<T> {
        self.amend(|record| Ok(change(record))).await
    }

    pub async fn publish(&self, awaited: WaitFor) -> Result<Published> {
        self.store.catalog.publish(&self.site, awaited).await
    }

    /// A permit for one batch of writes, with the site as it is now.
    pub async fn permit(&self) -> Result<WritePermit> {
        self.store.permit(&self.current_site().await?.key, WriteGate::NoFolds).await
    }

    /// Deletes the documents in a range of ids, in their order and a batch at a time.
    pub async fn delete_all(&self, physical: &PhysicalCollection, range: Document) -> Result<()> {
        self.in_batches(physical, range, |batch| physical.delete_many(batch)).await
    }

    /// Sends a command for each batch of the documents in a range of ids, which is given the filter for that batch.
    pub async fn in_batches<T, F>(
        &self,
        physical: &PhysicalCollection,
        range: Document,
        command: impl Fn(Document) -> F,
    ) -> Result<()>
    where
        F: IntoFuture<Output = mongodb::error::Result<T>>,
    {
        let mut batches = physical.batches(range).await?;
        while let Some(batch) = batches.try_next().await? {
            self.current_site().await?;
            command(batch).await?;
        }
        Ok(())
    }
}
