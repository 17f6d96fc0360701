//! The right to run one site's jobs.

use std::{sync::Arc, time::Duration};

use bson::{Document, doc, oid::ObjectId};
use mongodb::Collection;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Result, SiteRecord, Store,
    catalog::{Awaited, Gate, Published},
    error::mongo_code,
    refuse,
    site::Permit,
};

/// A lock that has not been renewed for this long may be taken over.
const TERM: Duration = Duration::from_secs(5);

/// Renewed in the background, and released when dropped.
pub(crate) struct Lock {
    pub store: Arc<Store>,
    /// The site's id.
    pub site: String,
    /// Names this holder, and no other that ever holds the lock.
    pub holder: ObjectId,
    lost: CancellationToken,
    _release: DropGuard,
}

impl Lock {
    pub async fn try_take(store: &Arc<Store>, site: &str) -> Result<Option<Self>> {
        let (locks, holder) = (locks(store), ObjectId::new());
        let lapsed = doc! {"$gt": [{"$subtract": ["$$NOW", "$at"]}, TERM.as_millis() as i64]};
        let take = doc! {"$set": {"holder": holder}, "$currentDate": {"at": true}};
        let taken_over =
            locks.update_one(doc! {"_id": site, "$expr": lapsed}, take.clone()).await?.matched_count == 1;
        if !taken_over {
            match locks.update_one(doc! {"_id": site, "holder": holder}, take).upsert(true).await {
                Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => return Ok(None),
                taken => _ = taken?,
            }
        }
        let (lost, release) = (CancellationToken::new(), CancellationToken::new());
        tokio::spawn(keep(locks, doc! {"_id": site, "holder": holder}, lost.clone(), release.clone()));
        if taken_over {
            // The former holder may be paused just before a change to the record. This makes that change fail.
            store.catalog.sites.update_one(doc! {"_id": site}, doc! {"$inc": {"version": 1_i64}}).await?;
        }
        Ok(Some(Self {
            store: store.clone(),
            site: site.to_owned(),
            holder,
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
        if locks(&self.store).find_one(doc! {"_id": &self.site, "holder": self.holder}).await?.is_none() {
            self.lost.cancel();
        }
        self.check()
    }

    /// Commits a change to the site's record, which a replaced worker cannot do.
    pub async fn amend<T>(&self, mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send) -> Result<T> {
        loop {
            let mut record = self.store.catalog.record(&self.site).await?;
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
        self.check()?;
        let site = self.store.site(&self.site).await?;
        self.store.permit(&site.key, Gate::NoFolds).await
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
