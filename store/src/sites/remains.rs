//! Erases what removed sites have left, and tries again until that succeeds.
//!
//! A successor has another key, so this needs neither the site's record nor its lock, and may take its time.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc, oid::ObjectId};
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use crate::{
    ELECTION_WAIT, Placement, Result, Store,
    transfer::{Fence, erase},
};

const SWEEP: Duration = Duration::from_secs(5);

/// What a removed site may still have in one place.
#[derive(Deserialize, Serialize)]
pub(super) struct Remains {
    #[serde(rename = "_id")]
    id: ObjectId,
    site: String,
    pub place: Placement,
    /// When any server may erase them.
    due: DateTime,
}

impl Remains {
    pub fn new(site_key: &str, place: &Placement) -> Self {
        Self { id: ObjectId::new(), site: site_key.to_owned(), place: place.clone(), due: later() }
    }
}

impl Store {
    /// Runs for as long as the server does.
    pub(crate) async fn sweep_remains(self: Arc<Self>) {
        loop {
            let (due, claim) = (doc! {"due": {"$lte": DateTime::now()}}, doc! {"$set": {"due": later()}});
            match self.remains().find_one_and_update(due, claim).await {
                Ok(Some(remains)) => self.erase_remains(&remains, true).await,
                Ok(None) | Err(_) => tokio::time::sleep(SWEEP).await,
            }
        }
    }

    pub(super) async fn erase_remains(&self, remains: &Remains, for_good: bool) {
        let erase = async {
            let home = self.home(&remains.place, &remains.site)?;
            home.cluster.reach().await?;
            Fence::shelf(&home.cluster).delete_one(doc! {"_id": &remains.site}).await?;
            erase(&home, &remains.site, None).await?;
            if for_good {
                self.remains().delete_one(doc! {"_id": remains.id}).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = erase.await {
            tracing::warn!(site = remains.site, %error, "could not erase a removed site, and will try again");
        }
    }

    pub(super) fn remains(&self) -> Collection<Remains> {
        self.catalog.database.collection("remains")
    }
}

fn later() -> DateTime {
    DateTime::now().saturating_add_duration(ELECTION_WAIT)
}
