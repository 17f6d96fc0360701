//! Finds the events that a server which died left in an inbox.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc};
use futures::TryStreamExt;

use super::{Folder, backlog::Load};
use crate::Result;
use crate::metrics::{inbox, layout::Parcel};
use crate::mongo::{DataKind, Placement, SiteStorage, clock};

const PERIOD: Duration = Duration::from_secs(5);
/// Each dedicated site has its own inbox, so one sweep looks at only this many. Reads count waiting events in any case.
const DEDICATED_PER_SWEEP: i64 = 20;

#[derive(serde::Deserialize)]
struct DedicatedSite {
    #[serde(rename = "_id")]
    id: String,
    key: String,
    placement: Placement,
}

impl Folder {
    /// Runs for as long as the server does.
    pub(crate) async fn sweep_inboxes(self: Arc<Self>) {
        // At first, whatever waits may be this server's own from before a restart.
        let (mut age, mut last_site) = (Duration::ZERO, String::new());
        loop {
            for storage in self.storages_to_sweep(&mut last_site).await.unwrap_or_default() {
                if let Err(error) = self.adopt(&storage, age).await {
                    tracing::warn!(%error, "could not look for abandoned events");
                }
            }
            age = self.delay + PERIOD;
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Every pool, and the dedicated sites that follow `last_site`.
    async fn storages_to_sweep(&self, last_site: &mut String) -> Result<Vec<SiteStorage>> {
        let filter = doc! { "placement.pool": null, "_id": { "$gt": &*last_site } };
        let sites = self.store.catalog.sites.clone_with_type::<DedicatedSite>();
        let query = sites.find(filter).projection(doc! { "key": 1, "placement": 1 }).sort(doc! { "_id": 1 });
        let sites: Vec<_> = query.limit(DEDICATED_PER_SWEEP).await?.try_collect().await?;
        *last_site =
            sites.get(DEDICATED_PER_SWEEP as usize - 1).map(|site| site.id.clone()).unwrap_or_default();
        let dedicated =
            sites.iter().filter_map(|site| self.store.clusters.storage(&site.placement, &site.key).ok());
        let pools = self.store.pools.reachable().await?.into_iter().map(|(_, storage)| storage);
        Ok(pools.chain(dedicated.filter(|storage| storage.cluster.is_up())).collect())
    }

    /// Queues folds for the metrics that have parcels older than `age`. It reads only the index, so each parcel counts
    /// as one event.
    async fn adopt(self: &Arc<Self>, storage: &SiteStorage, age: Duration) -> Result<()> {
        let before = DateTime::from_millis((clock::now() - age).as_millisecond());
        let first_three = doc! { "$slice": [{ "$split": ["$_id", "@"] }, 3] };
        let pipeline = [
            doc! { "$match": { "pending": { "$lte": before } } },
            doc! { "$group": { "_id": first_three, "parcel": { "$first": "$_id" }, "parcels": { "$sum": 1 } } },
        ];
        let mut metrics = storage[DataKind::Inbox].aggregate(pipeline).hint(inbox::pending_index()).await?;
        while let Some(found) = metrics.try_next().await? {
            let metric = inbox::metric(found.get_str("parcel")?)?;
            if !self.backlog.lock().knows(&metric) {
                let events = found.get_i32("parcels")?.unsigned_abs() as usize;
                let load = Load { events, weight: events * Parcel::DOCUMENT_WEIGHT };
                self.fold_later(&metric, &storage.cluster.name, load);
            }
        }
        Ok(())
    }
}
