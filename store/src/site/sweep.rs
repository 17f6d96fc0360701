//! Where a background sweep looks for work that a server left behind.

use bson::{Document, doc};
use futures::TryStreamExt;

use super::store::Store;
use crate::Result;
use crate::mongo::{Placement, SiteStorage};

/// Each dedicated site has physical collections of its own, so one sweep looks at only this many.
const DEDICATED_PER_SWEEP: i64 = 20;

#[derive(serde::Deserialize)]
struct DedicatedSite {
    #[serde(rename = "_id")]
    id: String,
    key: String,
    placement: Placement,
}

impl Store {
    /// Every pool, and the dedicated sites that match a filter and follow `last_site`.
    pub(crate) async fn storages_to_sweep(
        &self,
        mut filter: Document,
        last_site: &mut String,
    ) -> Result<Vec<SiteStorage>> {
        filter.extend(doc! {"placement.pool": null, "_id": {"$gt": &*last_site}});
        let sites = self.catalog.sites.clone_with_type::<DedicatedSite>();
        let query = sites.find(filter).projection(doc! {"key": 1, "placement": 1}).sort(doc! {"_id": 1});
        let sites: Vec<_> = query.limit(DEDICATED_PER_SWEEP).await?.try_collect().await?;
        *last_site =
            sites.get(DEDICATED_PER_SWEEP as usize - 1).map(|site| site.id.clone()).unwrap_or_default();
        let dedicated =
            sites.iter().filter_map(|site| self.clusters.storage(&site.placement, &site.key).ok());
        let pools = self.pools.reachable().await?.into_iter().map(|(_, storage)| storage);
        Ok(pools.chain(dedicated.filter(|storage| storage.cluster.is_up())).collect())
    }
}
