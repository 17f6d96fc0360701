//! Lets one import at a time into a collection, so that each sees what the one before it stored.

use bson::oid::ObjectId;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::catalog::Queue;
use crate::site::{JobLock, SiteHandle};

pub struct ImportLock(pub(super) JobLock);

impl ImportLock {
    /// Releases the handle, and waits for the lock.
    pub async fn take(handle: &SiteHandle, collection: &str) -> Result<Self> {
        handle.require_admin("import")?;
        handle.release();
        // A queue that has no jobs, under a name that every server derives alike.
        let name = Sha256::digest(format!("{} {collection}", handle.caller().database));
        let queue = Queue::Bulk(ObjectId::from_bytes(std::array::from_fn(|at| name[at])));
        let lock = JobLock::take(handle.store(), &handle.site().key, queue).await?;
        // An import whose server died has lost its lock, but goes on.
        lock.await_bulk_writes().await?;
        Ok(Self(lock))
    }
}
