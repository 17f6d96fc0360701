//! Ends the transactions of servers that died, which would keep others from their documents for a minute or more.

use std::time::Duration;

use bson::{Document, doc};
use futures::TryStreamExt;

use super::{Catalog, Epoch, LEASE};
use crate::Result;
use crate::mongo::{Cluster, IdleTransaction};

/// With [`LEASE`], it must stay well within a request's time limit, so that a write outlasts a dead server's hold.
const PERIOD: Duration = Duration::from_secs(1);
/// A transaction that has been idle this long in all is ended whoever began it.
const MAX_IDLE: Duration = Duration::from_secs(10);

impl Catalog {
    /// Runs for as long as the server does.
    pub(crate) async fn keep_ending_abandoned_transactions(&self, cluster: &Cluster) {
        let mut last_epoch = None;
        loop {
            let earlier = std::mem::replace(&mut last_epoch, self.lease.held());
            if cluster.is_up()
                && let Err(error) = self.end_abandoned_transactions(cluster, earlier).await
            {
                tracing::warn!(%error, "could not look for abandoned transactions");
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// It takes others for gone only if this server's own lease has had no gap since the `earlier` round. Servers that
    /// were cut off together with it thus get time to come back.
    async fn end_abandoned_transactions(&self, cluster: &Cluster, earlier: Option<Epoch>) -> Result<()> {
        let mut idle = cluster.idle_transactions(LEASE).await?;
        let is_steady = || earlier.is_some() && self.lease.held() == earlier;
        let mut gone = Vec::new();
        if !idle.is_empty() && is_steady() {
            gone = self.gone().await?;
            if !is_steady() {
                return Ok(());
            }
        }
        let is_of_gone = |idle: &IdleTransaction| gone.iter().any(|process| idle.is_of(process));
        idle.retain(|idle| idle.idle_for() > MAX_IDLE || is_of_gone(idle));
        if !idle.is_empty() {
            tracing::info!(count = idle.len(), "ending the transactions of a server that has gone");
        }
        cluster.end_transactions(idle).await
    }

    /// The processes whose lease has lapsed. One has a heartbeat for each change stream that it has followed.
    async fn gone(&self) -> Result<Vec<String>> {
        let pipeline = [
            doc! {"$match": {"process": {"$exists": true}}},
            doc! {"$group": {"_id": "$process", "at": {"$max": "$at"}}},
            doc! {"$match": {"$expr": {"$gt": [{"$subtract": ["$$NOW", "$at"]}, LEASE.as_millis() as i64]}}},
        ];
        let gone: Vec<Document> = self.servers.aggregate(pipeline).await?.try_collect().await?;
        gone.iter().map(|process| Ok(process.get_str("_id")?.to_owned())).collect()
    }
}
