//! Erases what removed sites have left, and tries again until that succeeds.
//!
//! A successor has another key, so this needs neither the site's record nor its lock, and may take its time.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc, oid::ObjectId};
use mongodb::{Collection, options::ReturnDocument};
use serde::{Deserialize, Serialize};

use crate::{
    ELECTION_WAIT, FailedJobState, JobKind, Placement, Result, Store, clock,
    jobs::Failure,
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
    /// How often a server has taken them up again.
    #[serde(default)]
    retries: i32,
}

impl Remains {
    pub fn new(site_key: &str, place: &Placement) -> Self {
        Self {
            id: ObjectId::new(),
            site: site_key.to_owned(),
            place: place.clone(),
            due: later(),
            retries: 0,
        }
    }
}

impl Store {
    /// Runs for as long as the server does.
    pub(crate) async fn sweep_remains(self: Arc<Self>) {
        loop {
            let claim = doc! {"$set": {"due": later()}, "$inc": {"retries": 1}};
            let (remains, due) = (self.remains(), doc! {"due": {"$lte": clock::date()}});
            match remains.find_one_and_update(due, claim).return_document(ReturnDocument::After).await {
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
        let Err(error) = &erase.await else { return self.withdraw_failure(remains.id).await };
        let (site, attempts) = (super::id_of(&remains.site), remains.retries + 1);
        let (kind, state) = (JobKind::RemoveSite, FailedJobState::Retrying);
        self.report_failed_job(Failure { job: remains.id, site, kind, attempts, state, error }).await;
    }

    pub(super) fn remains(&self) -> Collection<Remains> {
        self.catalog.database.collection("remains")
    }
}

fn later() -> DateTime {
    clock::date_in(ELECTION_WAIT)
}
