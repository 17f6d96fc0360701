//! The sites that this server has in memory.

use std::{sync::Arc, time::Instant};

use super::{store::Store, version::Site};
use crate::{Result, admission::Client, catalog::no_such_site, task};

pub(super) type SiteCache = moka::future::Cache<String, Arc<Site>, foldhash::fast::RandomState>;

pub(super) fn new_cache(bytes: usize) -> SiteCache {
    let cache = moka::future::Cache::builder().max_capacity(bytes as u64);
    cache.weigher(|_, site: &Arc<Site>| site.weight()).build_with_hasher(Default::default())
}

impl Store {
    /// The site from this server's cache. It is certain to be up to date only while the server holds its lease.
    pub(crate) async fn site(self: &Arc<Self>, id: &str) -> Result<Arc<Site>> {
        if let Some(site) =
            self.cache_lookups.count(self.cache.get(id).await.filter(|site| site.is_current()))
        {
            return Ok(site);
        }
        loop {
            // In a task of its own, because other requests wait for this read, and the one that began it may be
            // cancelled.
            let (store, key) = (self.clone(), id.to_owned());
            let fill = async move { store.cache.try_get_with_by_ref(&key, Box::pin(store.fill(&key))).await };
            match task::spawn(fill).await?.map_err(Arc::unwrap_or_clone)? {
                site if site.is_current() => return Ok(site),
                _ => self.cache.invalidate(id).await,
            }
        }
    }

    async fn fill(self: &Arc<Self>, id: &str) -> Result<Arc<Site>> {
        let work = self.catalog.in_flight.open(id);
        let (store, stored) = (self.clone(), self.catalog.stored_record(id).await?);
        if stored.get_str("stage").is_ok() {
            return Err(no_such_site(id));
        }
        let (bytes, compile) =
            (4 * stored.as_bytes().len(), move || Site::new(&store, &stored, work).map(Arc::new));
        self.admission.compute(Client::background(id), Instant::now(), bytes, compile).await?
    }
}
