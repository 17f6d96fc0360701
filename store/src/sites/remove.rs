//! Removes a site: refuses its tokens, frees its id, and erases what it stored.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, Document, doc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{access::next_second, id_of, remains::Remains};
use crate::{
    Code, Placement, Result, SiteRecord, Store,
    catalog::{Awaited, Gate, Stage},
    clock,
    jobs::{Lock, Task},
};

/// How long a caller waits for the erasure, which goes on after that.
const PATIENCE: Duration = Duration::from_secs(10);
/// A site that is being filled from a template is removed if its creator has been silent for this long.
pub(super) const FORMING_TERM: Duration = Duration::from_secs(6);

/// The job that retires a site's record.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Removal {
    places: Vec<Placement>,
    /// None for a site that was never served, and so had no tokens.
    tokens_from: Option<i64>,
}

impl SiteRecord {
    /// Hides a new site until it has been filled. It is removed if that has not happened by the deadline.
    pub(crate) fn begin_forming(&mut self, deadline: DateTime) {
        self.stage = Stage::Forming;
        self.owe_from(deadline, Task::Remove(Removal { places: Vec::new(), tokens_from: None }));
    }

    fn begin_removal(&mut self) {
        let tokens_from = (self.stage == Stage::Serving).then(next_second);
        if self.stage != Stage::Removed {
            let places = self.places().unique().cloned().collect();
            (self.stage, self.gate, self.jobs) = (Stage::Removed, Gate::Open, Vec::new());
            self.owe(Task::Remove(Removal { places, tokens_from }));
        }
    }
}

impl Removal {
    pub(crate) async fn run(&self, lock: &Lock) -> Result<()> {
        let store = &lock.store;
        let begin = |record: &mut SiteRecord| {
            // A site that was filled just in time no longer owes this job.
            if record.jobs.iter().any(|job| matches!(job.task, Task::Remove(_))) {
                record.begin_removal();
            }
            Ok(record.clone())
        };
        let site = lock.amend(begin).await?;
        if site.stage != Stage::Removed {
            return Ok(());
        }
        let excused = lock.publish(Awaited::Everything).await?.excused;
        let places = self.places.iter().chain([&site.placement]).unique();
        let remains = places.map(|place| Remains::new(&site.key, place)).collect_vec();
        store.remains().insert_many(&remains).await?;
        store.remember_removal(&site, self.tokens_from).await?;
        store.forget_relocations(&site.id).await?;
        store.forget_failures(&site.id).await?;
        store.forget_locks(&site.key).await?;
        store.catalog.forget_notices(&site.id).await?;
        store.catalog.sites.delete_one(doc! {"_id": &site.id, "key": &site.key}).await?;

        for remains in &remains {
            store.count_into(&remains.place, -1).await?;
        }
        let store = store.clone();
        let erasure = tokio::spawn(async move {
            for remains in remains {
                // A write from a server that was excused may yet land, so the sweep then erases once more.
                store.erase_remains(&remains, !excused).await;
            }
        });
        _ = tokio::time::timeout(PATIENCE, erasure).await;
        Ok(())
    }
}

impl Store {
    /// False if there is no such site.
    pub async fn remove_site(self: &Arc<Self>, id: &str) -> Result<bool> {
        let (store, id) = (self.clone(), id.to_owned());
        let remove = async move {
            let begin = |record: &mut SiteRecord| {
                record.begin_removal();
                Ok(())
            };
            match store.catalog.amend(&id, begin).await {
                Err(error) if error.code == Code::SiteNotFound => return Ok(false),
                begun => begun?,
            }
            store.catalog.publish(&id, Awaited::Everything).await?;
            // Taking the lock runs the job. If it cannot now, the job is still owed.
            if let Err(error) = store.lock(&id).await {
                tracing::warn!(site = id, %error, "a removed site will be erased later");
            }
            Ok(true)
        };
        self.tasks.spawn(remove).await?
    }

    /// Puts off the removal of sites that are being filled, until the result is dropped or this server dies.
    pub(super) fn keep_forming(&self, keys: Vec<String>) -> DropGuard {
        let (sites, stop) = (
            self.catalog.private.collection::<Document>(self.catalog.sites.name()),
            CancellationToken::new(),
        );
        let ids = keys.iter().map(|key| id_of(key)).collect_vec();
        let forming =
            doc! {"_id": {"$in": ids}, "key": {"$in": &keys}, "stage": "forming", "jobs.task.kind": "remove"};
        let stopped = stop.clone();
        tokio::spawn(async move {
            while !keys.is_empty()
                && tokio::time::timeout(FORMING_TERM / 8, stopped.cancelled()).await.is_err()
            {
                let put_off = doc! {"$set": {"jobs.$.due": clock::date_in(FORMING_TERM)}};
                if let Err(error) = sites.update_many(forming.clone(), put_off).await {
                    tracing::warn!(%error, "could not keep sites that are being created");
                }
            }
        });
        stop.drop_guard()
    }
}
