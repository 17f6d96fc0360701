//! A cache that is bounded by bytes, and counts how often it helps.

use std::{hash::Hash, sync::Arc};

use allot_store::{Error, Lookups, task};

use crate::Response;

pub struct Cache<K, V> {
    entries: moka::future::Cache<K, Arc<V>, foldhash::fast::RandomState>,
    pub lookups: Lookups,
}

impl<K: Eq + Hash + Send + Sync + 'static, V: Send + Sync + 'static> Cache<K, V> {
    pub fn new(bytes: u32, weigh: fn(&K, &V) -> usize) -> Self {
        // An entry that outweighed the cache would never be kept, and it is the dearest to make again.
        let weigher = move |key: &K, value: &Arc<V>| weigh(key, value).min(bytes as usize / 2) as u32;
        let entries = moka::future::Cache::builder()
            .max_capacity(bytes.into())
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .weigher(weigher);
        Self { entries: entries.build_with_hasher(Default::default()), lookups: Lookups::default() }
    }

    pub async fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lookups.count(self.entries.get(key).await)
    }

    /// Makes a missing value once for all who want it, on a thread that serves no requests.
    pub async fn fill(
        &self,
        key: K,
        make: impl FnOnce() -> Result<V, Response> + Send + 'static,
    ) -> Result<Arc<V>, Response> {
        let made = async move { task::spawn_blocking(make).await.map_err(Error::from)?.map(Arc::new) };
        // A task of its own: others wait for this value, and its first caller may stop being polled.
        let entries = self.entries.clone();
        let filled = task::spawn(async move { entries.try_get_with(key, made).await }).await;
        filled.map_err(Error::from)?.map_err(Arc::unwrap_or_clone)
    }
}
