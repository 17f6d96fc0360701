//! Makes this server's writers of one item queue up. Side by side, all but one of them would have to start again.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::sync::{Mutex, OwnedMutexGuard};

/// The locks are found by a hash of the item. One that is evicted while it is held costs only a retry.
pub(crate) struct ItemLocks {
    locks: Cache<u64, Arc<Mutex<()>>>,
    hasher: foldhash::quality::RandomState,
}

impl ItemLocks {
    pub fn new() -> Self {
        let locks = Cache::builder().max_capacity(4096).eviction_policy(EvictionPolicy::lru()).build();
        Self { locks, hasher: Default::default() }
    }

    pub async fn lock(&self, item: impl Hash) -> OwnedMutexGuard<()> {
        self.locks.get_with(self.hasher.hash_one(item), Arc::default).lock_owned().await
    }
}
