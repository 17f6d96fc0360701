//! The job that ends a move, by erasing the copy that is not in use: the old one, or the new one if the move was given
//! up.

use crate::Result;
use crate::catalog::{OldCopy, SiteRecord};
use crate::operations::transfer::{Fence, erase};
use crate::site::JobLock;

pub(crate) async fn vacate(old_copy: &OldCopy, lock: &JobLock) -> Result<()> {
    erase_copy(old_copy, lock, &lock.record().await?).await?;
    lock.store.pools.count_into(&old_copy.place, -1).await?;
    lock.store.relocations.end(old_copy.relocation, old_copy.outcome).await
}

async fn erase_copy(old_copy: &OldCopy, lock: &JobLock, site: &SiteRecord) -> Result<()> {
    // A later move may have brought the site here.
    if site.placement == old_copy.place {
        return Ok(());
    }
    let storage = lock.store.clusters.storage(&old_copy.place, &site.key)?;
    storage.cluster.reach().await?;
    erase(&storage, &site.key, Some(&mut Fence::raise(lock, &storage.cluster).await?)).await
}
