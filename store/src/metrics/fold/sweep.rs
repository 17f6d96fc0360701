//! Finds the events that a server which died left in an inbox.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc};
use futures::TryStreamExt;

use super::Load;
use crate::{Placement, Result, Store, clock, metrics::inbox, placement::Home};

const PERIOD: Duration = Duration::from_secs(5);
/// Each has an inbox of its own, so they take turns. Meanwhile reads count what waits there.
const DEDICATED_PER_SWEEP: i64 = 20;

#[derive(serde::Deserialize)]
struct DedicatedSite {
    #[serde(rename = "_id")]
    id: String,
    key: String,
    placement: Placement,
}

impl Store {
    /// Runs for as long as the server does.
    pub(crate) async fn sweep_inboxes(self: Arc<Self>) {
        // At first, whatever waits may be this server's own from before a restart.
        let (mut age, mut last_site) = (Duration::ZERO, String::new());
        loop {
            for home in self.homes_to_sweep(&mut last_site).await.unwrap_or_default() {
                if let Err(error) = self.adopt(&home, age).await {
                    tracing::warn!(%error, "could not look for abandoned events");
                }
            }
            age = self.metrics.folder.delay + PERIOD;
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Every pool, and the dedicated sites that follow `last_site`.
    async fn homes_to_sweep(&self, last_site: &mut String) -> Result<Vec<Home>> {
        let filter = doc! { "placement.pool": null, "_id": { "$gt": &*last_site } };
        let sites = self.catalog.sites.clone_with_type::<DedicatedSite>();
        let query = sites.find(filter).projection(doc! { "key": 1, "placement": 1 }).sort(doc! { "_id": 1 });
        let sites: Vec<_> = query.limit(DEDICATED_PER_SWEEP).await?.try_collect().await?;
        *last_site =
            sites.get(DEDICATED_PER_SWEEP as usize - 1).map(|site| site.id.clone()).unwrap_or_default();
        let dedicated = sites.iter().filter_map(|site| self.home(&site.placement, &site.key).ok());
        let pools = self.pool_homes().await?.into_iter().map(|(_, home)| home);
        Ok(pools.chain(dedicated.filter(|home| home.cluster.is_up())).collect())
    }

    /// Reads only the index, so a parcel counts as one event until it is folded.
    async fn adopt(self: &Arc<Self>, home: &Home, age: Duration) -> Result<()> {
        let before = DateTime::from_millis((clock::now() - age).as_millisecond());
        let first_three = doc! { "$slice": [{ "$split": ["$_id", "@"] }, 3] };
        let pipeline = [
            doc! { "$match": { "pending": { "$lte": before } } },
            doc! { "$group": { "_id": first_three, "parcel": { "$first": "$_id" }, "parcels": { "$sum": 1 } } },
        ];
        let mut metrics = home.inbox.aggregate(pipeline).hint(inbox::pending_index()).await?;
        while let Some(found) = metrics.try_next().await? {
            let metric = inbox::metric(found.get_str("parcel")?)?;
            if !self.metrics.folder.backlog.lock().knows(&metric) {
                let load = Load { events: found.get_i32("parcels")?.unsigned_abs() as usize, weight: 0 };
                self.fold_later(&metric, &home.cluster.name, load);
            }
        }
        Ok(())
    }
}
