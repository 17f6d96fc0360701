//! Transactions that hold their documents and do nothing, and which server's process each belongs to.

use std::{sync::LazyLock, time::Duration};

use bson::{Binary, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::options::ReadConcern;
use serde::Deserialize;

use super::cluster::Cluster;
use crate::Result;

/// This process's name. MongoDB knows its connections by it, at the end of the driver's name.
pub(crate) static PROCESS: LazyLock<String> = LazyLock::new(|| format!("allot-{}", ObjectId::new()));

#[derive(Deserialize)]
pub(crate) struct IdleTransaction {
    session: Binary,
    micros: u64,
    #[serde(default)]
    driver: String,
}

impl IdleTransaction {
    /// The sum of its pauses between commands.
    pub fn idle_for(&self) -> Duration {
        Duration::from_micros(self.micros)
    }

    pub fn is_of(&self, process: &str) -> bool {
        self.driver.ends_with(process)
    }
}

impl Cluster {
    /// Looks only at the sessions of this MongoDB user and application name, so it needs no extra privilege.
    pub async fn idle_transactions(&self, longer_than: Duration) -> Result<Vec<IdleTransaction>> {
        let idle = doc! {
            "type": "idleSession",
            "appName": self.app_name(),
            "transaction.timeInactiveMicros": {"$gt": longer_than.as_micros() as i64},
        };
        let kept = doc! {
            "session": "$lsid.id",
            "micros": "$transaction.timeInactiveMicros",
            "driver": "$clientMetadata.driver.name",
        };
        let pipeline = [doc! {"$currentOp": {}}, doc! {"$match": idle}, doc! {"$project": kept}];
        let admin = self.client.database("admin");
        let found = admin.aggregate(pipeline).read_concern(ReadConcern::local()).with_type().await?;
        Ok(found.try_collect().await?)
    }

    pub async fn end_transactions(&self, transactions: Vec<IdleTransaction>) -> Result<()> {
        let sessions: Vec<_> = transactions.into_iter().map(|idle| doc! {"id": idle.session}).collect();
        // An empty list would mean every session.
        if !sessions.is_empty() {
            self.client.database("admin").run_command(doc! {"killSessions": sessions}).await?;
        }
        Ok(())
    }
}
