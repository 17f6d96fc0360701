//! The sites that this server has in memory.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bson::{RawDocumentBuf, doc};

use crate::{Code, Error, Result, Site, Store, quoted};

const CACHE_BYTES: u64 = 64 << 20;

pub(super) type SiteCache = moka::future::Cache<String, Arc<Site>, foldhash::fast::RandomState>;

pub(super) fn new() -> SiteCache {
    moka::future::Cache::builder()
        .max_capacity(CACHE_BYTES)
        .weigher(|_, site: &Arc<Site>| site.weight())
        .build_with_hasher(Default::default())
}

impl Store {
    /// The site as this server last heard of it. That is the truth only while the lease is held.
    pub(crate) async fn site(self: &Arc<Self>, id: &str) -> Result<Arc<Site>> {
        let cache = &self.catalog.cache;
        if let Some(site) = cache.get(id).await.filter(|site| site.is_current()) {
            self.catalog.hits.fetch_add(1, Relaxed);
            return Ok(site);
        }
        self.catalog.misses.fetch_add(1, Relaxed);
        loop {
            // A task of its own: others wait for this reading, and its first caller may stop being polled.
            let (store, key) = (self.clone(), id.to_owned());
            let fill = async move {
                store.catalog.cache.try_get_with_by_ref(&key, Box::pin(store.fill(&key))).await
            };
            match tokio::spawn(fill).await?.map_err(Arc::unwrap_or_clone)? {
                site if site.is_current() => return Ok(site),
                _ => cache.invalidate(id).await,
            }
        }
    }

    async fn fill(&self, id: &str) -> Result<Arc<Site>> {
        let work = self.catalog.register.open(id);
        let sites = self.catalog.sites.clone_with_type::<RawDocumentBuf>();
        let stored = self.catalog.cluster.read(|| sites.find_one(doc! {"_id": id, "stage": null})).await?;
        Site::new(self, &stored.ok_or_else(|| no_such_site(id))?, work).map(Arc::new)
    }

    /// How often a site was found in the cache, and how often it had to be read.
    pub fn site_cache_hits_and_misses(&self) -> (u64, u64) {
        (self.catalog.hits.load(Relaxed), self.catalog.misses.load(Relaxed))
    }
}

pub(crate) fn no_such_site(id: &str) -> Error {
    Code::SiteNotFound.because(format!("There is no site {}.", quoted(id)))
}
