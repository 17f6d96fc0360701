//! The right to run one of a site's queues of jobs.

use std::{sync::Arc, time::Duration};

use bson::{Bson, Document, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::{Collection, options::Hint};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Queue;
use crate::{
    Result, Site, SiteRecord, Store,
    catalog::{Awaited, Gate, Published, no_such_site},
    error::mongo_code,
    refuse,
    shelf::Shelf,
    site::Permit,
    sites::id_of,
};

/// A lock that has not been renewed for this long may be taken over.
const TERM: Duration = Duration::from_secs(5);
const IDS_PER_DELETE: usize = 1_000;

/// Renewed in the background, and released when dropped.
pub(crate) struct Lock {
    pub store: Arc<Store>,
    /// The site's id.
    pub site: String,
    pub(super) queue: Queue,
    /// The site's key. A site's removal holds the lock on changes, so only the others can outlive their site.
    key: Option<String>,
    /// Matches the lock's document while it is this holder's.
    mine: Document,
    lost: CancellationToken,
    _release: DropGuard,
}

impl Lock {
    /// Waits for as long as another holds it. For the queue of changes, the site's id will do for its key.
    pub async fn take(store: &Arc<Store>, site_key: &str, queue: Queue) -> Result<Self> {
        loop {
            // A task of its own, so that a lock which is taken just as its caller gives up is released.
            let (store, site_key) = (store.clone(), site_key.to_owned());
            if let Some(lock) =
                tokio::spawn(async move { Self::try_take(&store, &site_key, queue).await }).await??
            {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    pub async fn try_take(store: &Arc<Store>, site_key: &str, queue: Queue) -> Result<Option<Self>> {
        let (locks, holder, site) = (locks(store), ObjectId::new(), id_of(site_key));
        let name = match queue {
            Queue::Changes => site.to_owned(),
            Queue::Cleanup => format!("{site_key}@cleanup"),
            Queue::Bulk(bulk) => format!("{site_key}@{bulk}"),
        };
        let mine = doc! {"_id": &name, "holder": holder};
        let lapsed = doc! {"$gt": [{"$subtract": ["$$NOW", "$at"]}, TERM.as_millis() as i64]};
        let take = doc! {"$set": {"holder": holder}, "$currentDate": {"at": true}};
        let taken_over =
            locks.update_one(doc! {"_id": name, "$expr": lapsed}, take.clone()).await?.matched_count == 1;
        if !taken_over {
            match locks.update_one(mine.clone(), take).upsert(true).await {
                Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => return Ok(None),
                taken => _ = taken?,
            }
        }
        let (lost, release) = (CancellationToken::new(), CancellationToken::new());
        tokio::spawn(keep(locks, mine.clone(), lost.clone(), release.clone()));
        if taken_over {
            // The former holder may be paused just before a change to the record. This makes that change fail.
            store.catalog.sites.update_one(doc! {"_id": site}, doc! {"$inc": {"version": 1_i64}}).await?;
        }
        Ok(Some(Self {
            store: store.clone(),
            site: site.to_owned(),
            queue,
            key: (queue != Queue::Changes).then(|| site_key.to_owned()),
            mine,
            lost,
            _release: release.drop_guard(),
        }))
    }

    /// Call this between batches, so that a replaced or stopping worker gives up soon.
    pub fn check(&self) -> Result<()> {
        if self.lost.is_cancelled() || self.store.stopping.is_cancelled() {
            refuse!(Unavailable, "This server had to give the work up. Another will finish it.");
        }
        Ok(())
    }

    /// Like [`Self::check`], but asks the catalog.
    pub async fn confirm(&self) -> Result<()> {
        if locks(&self.store).find_one(self.mine.clone()).await?.is_none() {
            self.lost.cancel();
        }
        self.check()
    }

    /// The site's record, read anew.
    pub async fn record(&self) -> Result<SiteRecord> {
        let record = self.store.catalog.record(&self.site).await?;
        self.require_same_site(&record).and(Ok(record))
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
            let outcome = change(&mut record)?;
            if self.store.catalog.replace(record).await? {
                return Ok(outcome);
            }
        }
    }

    pub async fn publish(&self, awaited: Awaited) -> Result<Published> {
        self.store.catalog.publish(&self.site, awaited).await
    }

    /// A permit for one batch of writes, with the site as it is now.
    pub async fn permit(&self) -> Result<Permit> {
        self.store.permit(&self.current_site().await?.key, Gate::NoFolds).await
    }

    /// Deletes the documents in a range of ids, in their order and a batch at a time.
    pub async fn delete_all(&self, shelf: &Shelf, range: Document) -> Result<()> {
        let query = shelf.find(range).projection(doc! {"_id": 1}).hint(Hint::Keys(doc! {"_id": 1}));
        let mut batches = query.batch_size(IDS_PER_DELETE as u32).await?.try_chunks(IDS_PER_DELETE);
        while let Some(batch) = batches.try_next().await.map_err(|failed| failed.1)? {
            self.current_site().await?;
            let keys = batch.iter().filter_map(|found| Bson::try_from(found.get("_id").ok()??).ok());
            shelf.delete_many(doc! {"_id": {"$in": Vec::from_iter(keys)}}).await?;
        }
        Ok(())
    }
}

impl Store {
    /// The locks of servers that died in a queue which then had nothing more to do.
    pub(crate) async fn forget_locks(&self, site_key: &str) -> Result<()> {
        locks(self)
            .delete_many(doc! {"_id": {"$gt": format!("{site_key}@"), "$lt": format!("{site_key}A")}})
            .await?;
        Ok(())
    }
}

fn locks(store: &Store) -> Collection<Document> {
    store.catalog.private.collection("locks")
}

async fn keep(
    locks: Collection<Document>,
    mine: Document,
    lost: CancellationToken,
    release: CancellationToken,
) {
    while tokio::time::timeout(TERM / 5, release.cancelled()).await.is_err() {
        match locks.update_one(mine.clone(), doc! {"$currentDate": {"at": true}}).await {
            Ok(renewed) if renewed.matched_count == 0 => return lost.cancel(),
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "could not renew a lock"),
        }
    }
    if let Err(error) = locks.delete_one(mine).await {
        tracing::warn!(%error, "could not release a lock, which will lapse");
    }
}
