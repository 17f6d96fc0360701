//! The documents in the catalog that say which server runs each queue of jobs.

use std::time::Duration;

use bson::{Document, doc, oid::ObjectId};
use mongodb::Collection;
use mongodb::options::{DeleteOneModel, UpdateOneModel};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Jobs, queue::Queue};
use crate::catalog::{batched::Reads, batched::Writes, removed_sites::id_of};
use crate::mongo::ids_under;
use crate::{Result, task};

/// A lock that has not been renewed for this long may be taken over.
const TERM: Duration = Duration::from_secs(5);

/// Renewed in the background, and released when dropped.
pub(crate) struct HeldLock {
    locks: Reads,
    name: String,
    holder: ObjectId,
    lost: CancellationToken,
    _release: DropGuard,
}

impl HeldLock {
    /// Whether another server is known to have taken it over.
    pub fn is_lost(&self) -> bool {
        self.lost.is_cancelled()
    }

    /// Asks the catalog, so that [`Self::is_lost`] is up to date.
    pub async fn refresh(&self) -> Result<()> {
        let stored = self.locks.submit(&(), self.name.clone()).await?;
        if stored.and_then(|lock| lock.get_object_id("holder").ok()) != Some(self.holder) {
            self.lost.cancel();
        }
        Ok(())
    }
}

impl Jobs {
    /// None while another server holds it.
    pub(crate) async fn try_lock(&self, site_key: &str, queue: Queue) -> Result<Option<HeldLock>> {
        let (locks, holder, site) = (self.locks(), ObjectId::new(), id_of(site_key));
        let name = match queue {
            Queue::Changes => site.to_owned(),
            Queue::Cleanup => format!("{site_key}@cleanup"),
            Queue::Bulk(id) | Queue::Apart(id) => format!("{site_key}@{id}"),
        };
        let mine = doc! {"_id": &name, "holder": holder};
        let lapsed = doc! {"$gt": [{"$subtract": ["$$NOW", "$at"]}, TERM.as_millis() as i64]};
        let take = doc! {"$set": {"holder": holder}, "$currentDate": {"at": true}};
        let insert = UpdateOneModel::builder().namespace(locks.namespace()).filter(mine.clone()).upsert(true);
        let writes = self.catalog.private_writes.clone();
        let taken_over = !writes.write(insert.update(take.clone()).build()).await?;
        if taken_over
            && locks.update_one(doc! {"_id": &name, "$expr": lapsed}, take).await?.matched_count == 0
        {
            return Ok(None);
        }
        let (lost, release) = (CancellationToken::new(), CancellationToken::new());
        task::spawn(keep(locks, writes, mine, lost.clone(), release.clone()));
        if taken_over {
            // The former holder may have been paused just before it changed the record. A new version makes that change
            // fail.
            self.catalog.sites.update_one(doc! {"_id": site}, doc! {"$inc": {"version": 1_i64}}).await?;
        }
        Ok(Some(HeldLock {
            locks: self.catalog.locks.clone(),
            name,
            holder,
            lost,
            _release: release.drop_guard(),
        }))
    }

    /// Deletes a removed site's locks. A server that died may have left some.
    pub(crate) async fn forget_locks(&self, site_key: &str) -> Result<()> {
        self.locks().delete_many(ids_under(site_key)).await?;
        Ok(())
    }

    fn locks(&self) -> Collection<Document> {
        self.catalog.private.collection("locks")
    }
}

async fn keep(
    locks: Collection<Document>,
    writes: Writes,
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
    if let Err(error) =
        writes.write(DeleteOneModel::builder().namespace(locks.namespace()).filter(mine).build()).await
    {
        tracing::warn!(%error, "could not release a lock, which will lapse");
    }
}
