//! Keeps the sizes of the pools up to date.

use std::{sync::Arc, time::Duration};

use bson::doc;

use super::Pool;
use crate::{Result, Store, placement::Home};

const MEASURING_PERIOD: Duration = Duration::from_secs(5);

impl Store {
    /// Runs for as long as the server does.
    pub(crate) async fn measure_pools(self: Arc<Self>) {
        loop {
            tokio::time::sleep(MEASURING_PERIOD).await;
            for (pool, home) in self.pool_homes().await.unwrap_or_default() {
                if let Err(error) = self.measure_pool(&pool, &home).await {
                    tracing::warn!(pool = pool.name, %error, "could not measure a pool");
                }
            }
        }
    }

    async fn measure_pool(&self, pool: &Pool, home: &Home) -> Result<()> {
        let mut bytes = 0;
        for shelf in home.pooled_items().into_iter().chain([&home.splits, &home.inbox, &home.ledger]) {
            let size = shelf.size().await?;
            bytes += (size.bytes + size.index_bytes).cast_signed();
        }
        let update = doc! {"$set": {"bytes": bytes}, "$inc": {"load": bytes - pool.bytes}};
        self.pool_records().update_one(doc! {"_id": &pool.name, "bytes": pool.bytes}, update).await?;
        Ok(())
    }
}
