//! Erases what removed sites have left, and tries again until that succeeds.
//!
//! A new site with the same id gets another key, so this needs neither the site's record nor its lock.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, doc, oid::ObjectId};
use mongodb::{Collection, options::ReturnDocument};
use serde::{Deserialize, Serialize};

use super::transfer::{Fence, erase};
use crate::Result;
use crate::catalog::{FailedJobState, JobKind, id_of};
use crate::mongo::{ELECTION_WAIT, Placement, clock};
use crate::site::Store;

const SWEEP: Duration = Duration::from_secs(5);

/// What a removed site may still have in one place.
#[derive(Deserialize, Serialize)]
pub(super) struct Leftovers {
    #[serde(rename = "_id")]
    id: ObjectId,
    site: String,
    pub place: Placement,
    /// When any server may erase them.
    due: DateTime,
    /// How often the erasure has been tried again.
    #[serde(default)]
    retries: i32,
}

impl Leftovers {
    pub fn new(site_key: &str, place: &Placement) -> Self {
        let (site, place) = (site_key.to_owned(), place.clone());
        Self { id: ObjectId::new(), site, place, due: later(), retries: 0 }
    }
}

/// Runs for as long as the server does.
pub(crate) async fn sweep_leftovers(store: Arc<Store>) {
    loop {
        let claim = doc! {"$set": {"due": later()}, "$inc": {"retries": 1}};
        let (leftovers, due) = (all_leftovers(&store), doc! {"due": {"$lte": clock::date()}});
        match leftovers.find_one_and_update(due, claim).return_document(ReturnDocument::After).await {
            Ok(Some(leftovers)) => erase_leftovers(&store, &leftovers, true).await,
            Ok(None) | Err(_) => tokio::time::sleep(SWEEP).await,
        }
    }
}

pub(super) async fn erase_leftovers(store: &Store, leftovers: &Leftovers, for_good: bool) {
    let erase = async {
        let storage = store.clusters.storage(&leftovers.place, &leftovers.site)?;
        storage.cluster.reach().await?;
        Fence::physical(&storage.cluster).delete_one(doc! {"_id": &leftovers.site}).await?;
        erase(&storage, &leftovers.site, None).await?;
        if for_good {
            all_leftovers(store).delete_one(doc! {"_id": leftovers.id}).await?;
        }
        Result::<()>::Ok(())
    };
    let Err(error) = &erase.await else { return store.jobs.withdraw_failure(leftovers.id).await };
    let (site, attempts) = (id_of(&leftovers.site), leftovers.retries + 1);
    let (kind, state) = (JobKind::RemoveSite, FailedJobState::Retrying);
    store.jobs.report_failure(leftovers.id, site, kind, state, attempts, error).await;
}

pub(super) fn all_leftovers(store: &Store) -> Collection<Leftovers> {
    store.catalog.database.collection("remains")
}

fn later() -> DateTime {
    clock::date_in(ELECTION_WAIT)
}
