//! Removes a site: refuses its tokens, frees its id, and erases what it stored.

use std::{sync::Arc, time::Duration};

use allot_model::Code;
use bson::{Document, doc};
use itertools::Itertools;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::leftovers::{Leftovers, all_leftovers, erase_leftovers};
use super::runner::lock_changes;
use crate::catalog::{Removal, SiteRecord, Stage, Task, WaitFor, id_of};
use crate::metrics::ActivityLog;
use crate::mongo::{Placement, clock};
use crate::site::{JobLock, Store};
use crate::{Result, task};

/// How long a caller waits for the erasure, which goes on after that.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A site that is being filled from a template is removed if its creator has been silent for this long.
pub(super) const FORMING_TERM: Duration = Duration::from_secs(6);

pub(crate) async fn finish_removal(removal: &Removal, lock: &JobLock) -> Result<()> {
    let store = &lock.store;
    let begin = |record: &mut SiteRecord| {
        // A site that was filled just before its deadline no longer has this job.
        if record.jobs.iter().any(|job| matches!(job.task, Task::Remove(_))) {
            record.begin_removal();
        }
        Ok(record.clone())
    };
    let site = lock.amend(begin).await?;
    if site.stage != Stage::Removed {
        return Ok(());
    }
    let lease_lapsed = lock.publish(WaitFor::Everything).await?.lease_lapsed;
    let places = removal.places.iter().chain([&site.placement]).unique();
    let leftovers = places.map(|place| Leftovers::new(&site.key, place)).collect_vec();
    all_leftovers(store).insert_many(&leftovers).await?;
    store.catalog.remember_removal(&site, removal.tokens_from).await?;
    store.relocations.forget_site(&site.id).await?;
    store.jobs.forget_failures(&site.id).await?;
    store.jobs.forget_locks(&site.key).await?;
    store.catalog.forget_notices(&site.id).await?;
    store.catalog.forget_bases(&site).await?;
    store.rollouts.forget_site(&site.id).await?;
    ActivityLog::new(&store.catalog).forget_site(site.lineage()).await?;
    store.salts.forget_site(site.lineage()).await?;
    store.catalog.sites.delete_one(doc! {"_id": &site.id, "key": &site.key}).await?;

    for leftovers in &leftovers {
        store.pools.count_into(&leftovers.place, -1).await?;
    }
    erase_soon(store.clone(), leftovers, lease_lapsed).await;
    Ok(())
}

/// Erases what lies under a key that the site does not use.
pub(crate) async fn discard(lock: &JobLock, key: &str, place: &Placement) -> Result<()> {
    let (lease_lapsed, leftovers) =
        (lock.publish(WaitFor::Everything).await?.lease_lapsed, Leftovers::new(key, place));
    all_leftovers(&lock.store).insert_one(&leftovers).await?;
    lock.store.jobs.forget_locks(key).await?;
    erase_soon(lock.store.clone(), vec![leftovers], lease_lapsed).await;
    Ok(())
}

async fn erase_soon(store: Arc<Store>, leftovers: Vec<Leftovers>, lease_lapsed: bool) {
    let erasure = task::spawn(async move {
        for leftovers in leftovers {
            // A server that was not waited for may still write. In that case the sweep erases once more, later.
            erase_leftovers(&store, &leftovers, !lease_lapsed).await;
        }
    });
    _ = tokio::time::timeout(TIMEOUT, erasure).await;
}

/// False if there is no such site.
pub async fn remove_site(store: &Arc<Store>, id: &str) -> Result<bool> {
    let id = id.to_owned();
    let remove = async move |store: Arc<Store>| {
        let begin = |record: &mut SiteRecord| {
            record.begin_removal();
            Ok(())
        };
        match store.catalog.amend(&id, begin).await {
            Err(error) if error.code == Code::SiteNotFound => return Ok(false),
            begun => begun?,
        }
        store.catalog.publish(&id, WaitFor::Everything).await?;
        // Taking the lock runs the job. If that fails now, the job stays in the queue.
        if let Err(error) = lock_changes(&store, &id).await {
            tracing::warn!(site = id, %error, "a removed site will be erased later");
        }
        Ok(true)
    };
    store.run_to_end(remove).await
}

/// Puts off the removal of sites that are being filled, until the result is dropped or this server dies.
pub(super) fn keep_forming(store: &Store, keys: Vec<String>) -> DropGuard {
    let (sites, stop) =
        (store.catalog.private.collection::<Document>(store.catalog.sites.name()), CancellationToken::new());
    let ids = keys.iter().map(|key| id_of(key)).collect_vec();
    let forming =
        doc! {"_id": {"$in": ids}, "key": {"$in": &keys}, "stage": "forming", "jobs.task.kind": "remove"};
    let stopped = stop.clone();
    task::spawn(async move {
        while !keys.is_empty() && tokio::time::timeout(FORMING_TERM / 8, stopped.cancelled()).await.is_err() {
            let put_off = doc! {"$set": {"jobs.$.due": clock::date_in(FORMING_TERM)}};
            if let Err(error) = sites.update_many(forming.clone(), put_off).await {
                tracing::warn!(%error, "could not keep sites that are being created");
            }
        }
    });
    stop.drop_guard()
}
