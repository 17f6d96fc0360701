//! Finds the events that a server which died left in an inbox.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc};
use futures::TryStreamExt;

use super::{Folder, backlog::Load};
use crate::Result;
use crate::metrics::{inbox, layout::Parcel};
use crate::mongo::{DataKind, SiteStorage, clock};

const PERIOD: Duration = Duration::from_secs(5);

impl Folder {
    /// Runs for as long as the server does.
    pub(crate) async fn sweep_inboxes(self: Arc<Self>) {
        // At first, whatever waits may be this server's own from before a restart.
        let (mut age, mut last_site) = (Duration::ZERO, String::new());
        loop {
            for storage in self.store.storages_to_sweep(doc! {}, &mut last_site).await.unwrap_or_default() {
                if let Err(error) = self.adopt(&storage, age).await {
                    tracing::warn!(%error, "could not look for abandoned events");
                }
            }
            age = self.delay + PERIOD;
            tokio::time::sleep(PERIOD).await;
        }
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
