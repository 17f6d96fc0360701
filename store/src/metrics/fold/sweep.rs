//! Finds the events that a server which died left in an inbox.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc};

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
        for waiting in inbox::due(&storage[DataKind::Inbox], before).await? {
            let (metric, events) = (waiting.metric()?, waiting.parcels);
            if !self.backlog.lock().knows(&metric) {
                let load = Load { events, weight: events * Parcel::DOCUMENT_WEIGHT };
                self.fold_later(&metric, &storage.cluster.name, load);
            }
        }
        Ok(())
    }
}
