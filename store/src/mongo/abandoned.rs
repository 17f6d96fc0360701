//! Ends the transactions of servers that died, which would keep others from their documents for a minute or more.

use std::time::Duration;

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::options::ReadConcern;

use super::cluster::Cluster;
use crate::Result;

const PERIOD: Duration = Duration::from_secs(5);
/// A transaction that has been idle this long belongs to a server that has died.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

impl Cluster {
    /// Runs for as long as the server does.
    pub async fn end_abandoned_transactions(&self) {
        loop {
            if self.is_up()
                && let Err(error) = self.end_idle_transactions().await
            {
                tracing::warn!(%error, "could not look for abandoned transactions");
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Looks only at the sessions of this MongoDB user and application name, so it needs no extra privilege.
    async fn end_idle_transactions(&self) -> Result<()> {
        let admin = self.client.database("admin");
        let idle = doc! {
            "type": "idleSession",
            "appName": self.app_name(),
            "transaction.timeInactiveMicros": {"$gt": ABANDONED_AFTER.as_micros() as i64},
        };
        let pipeline =
            [doc! {"$currentOp": {}}, doc! {"$match": idle}, doc! {"$project": {"id": "$lsid.id"}}];
        let found = admin.aggregate(pipeline).read_concern(ReadConcern::local()).await?;
        let sessions: Vec<Document> = found.try_collect().await?;
        // An empty list would mean every session.
        if !sessions.is_empty() {
            tracing::info!(count = sessions.len(), "ending the transactions of a server that has gone");
            admin.run_command(doc! {"killSessions": sessions}).await?;
        }
        Ok(())
    }
}
