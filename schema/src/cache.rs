//! A cache that is bounded by bytes, and counts how often it helps.

use std::{hash::Hash, sync::Arc};

use allot_store::{Error, Lookups, task};

use crate::Response;

pub struct Cache<K, V> {
    entries: moka::future::Cache<K, Arc<V>, foldhash::fast::RandomState>,
    pub lookups: Lookups,
}

impl<K: Eq + Hash + Send + Sync + 'static, V: Send + Sync + 'static> Cache<K, V> {
    pub fn new(bytes: usize, weigh: fn(&K, &V) -> usize) -> Self {
        // An entry that outweighed the cache would never be kept, and it is the dearest to make again.
        let weigher = move |key: &K, value: &Arc<V>| {
            u32::try_from(weigh(key, value).min(bytes / 2)).unwrap_or(u32::MAX)
        };
        let entries = moka::future::Cache::builder()
            .max_capacity(bytes as u64)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .weigher(weigher);
        Self { entries: entries.build_with_hasher(Default::default()), lookups: Lookups::default() }
    }

    pub async fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lookups.count(self.entries.get(key).await)
    }

    /// Makes a missing value once for all who want it.
    pub async fn fill(
        &self,
        key: K,
        make: impl Future<Output = Result<V, Response>> + Send + 'static,
    ) -> Result<Arc<V>, Response> {
        // A task of its own: others wait for this value, and its first caller may stop being polled.
        let entries = self.entries.clone();
        let fill = async move {
            let filled = entries.try_get_with(key, async { make.await.map(Arc::new) }).await;
            // Left alone, moka frees what it must evict only after many more writes.
            entries.run_pending_tasks().await;
            filled
        };
        task::spawn(fill).await.map_err(Error::from)?.map_err(Arc::unwrap_or_clone)
    }
}
