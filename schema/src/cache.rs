//! A cache that is bounded by bytes, and counts how often it helps.

use std::{
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use allot_store::Error;

use crate::Failure;

pub struct Cache<K, V> {
    entries: moka::future::Cache<K, Arc<V>, foldhash::fast::RandomState>,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl<K: Eq + Hash + Send + Sync + 'static, V: Send + Sync + 'static> Cache<K, V> {
    pub fn new(bytes: u32, weigh: fn(&K, &V) -> usize) -> Self {
        // An entry that outweighed the cache would never be kept, and it is the dearest to make again.
        let weigher = move |key: &K, value: &Arc<V>| weigh(key, value).min(bytes as usize / 2) as u32;
        let entries = moka::future::Cache::builder()
            .max_capacity(bytes.into())
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .weigher(weigher);
        Self { entries: entries.build_with_hasher(Default::default()), hits: 0.into(), misses: 0.into() }
    }

    pub async fn get(&self, key: &K) -> Option<Arc<V>> {
        let found = self.entries.get(key).await;
        if found.is_some() { &self.hits } else { &self.misses }.fetch_add(1, Relaxed);
        found
    }

    /// Makes a missing value once for all who want it, on a thread that serves no requests.
    pub async fn fill(
        &self,
        key: K,
        make: impl FnOnce() -> Result<V, Vec<Failure>> + Send + 'static,
    ) -> Result<Arc<V>, Vec<Failure>> {
        let made = async move {
            let made = tokio::task::spawn_blocking(make).await;
            made.unwrap_or_else(|panic| Err(vec![Error::from(panic).into()])).map(Arc::new)
        };
        // A task of its own: others wait for this value, and its first caller may stop being polled.
        let entries = self.entries.clone();
        let filled = tokio::spawn(async move { entries.try_get_with(key, made).await }).await;
        filled.map_err(|panic| vec![Error::from(panic).into()])?.map_err(Arc::unwrap_or_clone)
    }

    /// (hits, misses)
    pub fn counts(&self) -> (u64, u64) {
        (self.hits.load(Relaxed), self.misses.load(Relaxed))
    }
}
