//! Lets one of a site's requests do a piece of work that the others would only repeat.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use tokio::sync::{Mutex, MutexGuard};

/// A fixed number of locks, which sites share by chance.
pub struct SiteLocks {
    locks: [Mutex<()>; 256],
    hasher: RandomState,
}

impl Default for SiteLocks {
    fn default() -> Self {
        Self { locks: std::array::from_fn(|_| Mutex::default()), hasher: RandomState::default() }
    }
}

impl SiteLocks {
    pub async fn lock(&self, site_key: &str) -> MutexGuard<'_, ()> {
        self.locks[self.hasher.hash_one(site_key) as usize % self.locks.len()].lock().await
    }
}
