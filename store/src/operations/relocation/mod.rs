//! Moves a site to other storage while it serves. docs/storage.md draws the steps.
//!
//! The site's record decides what happens: it holds the job, the gate and the placement. A [`Relocation`]
//! only reports on that.

mod mover;
mod vacate;

use std::sync::Arc;

use allot_model::{quoted, refuse};

pub(crate) use self::mover::move_site;
pub(crate) use self::vacate::vacate;
use crate::Result;
use crate::catalog::{Job, Move, Relocation, RelocationState, SiteRecord, Task};
use crate::mongo::{Placement, clock};
use crate::site::Store;

#[derive(Clone, Debug, Default)]
pub struct Destination {
    pub dedicated: bool,
    /// If none, the pool's cluster, or else the one that the site is on.
    pub cluster: Option<String>,
    /// If none, the least used of the cluster's other pools.
    pub pool: Option<String>,
}

/// Returns as soon as the move is enqueued. Any server may then run it.
pub async fn relocate(store: &Arc<Store>, id: &str, to: Destination) -> Result<Relocation> {
    let id = id.to_owned();
    let start = async move |store: Arc<Store>| {
        let site = store.catalog.existing_site(&id).await?;
        let to = reserve(&store, &site, to).await?;
        let relocation = store.relocations.create(&site, &to).await?;
        let planned = Move { relocation: relocation.id, from: site.placement, to };
        let queued = store.catalog.amend_site(&id, |record| enqueue_move(record, &planned)).await;
        if queued.as_ref().is_err_and(|error| !error.code.is_fault()) {
            store.pools.count_into(&planned.to, -1).await?;
            store.relocations.delete(relocation.id).await?;
        }
        store.jobs.wake();
        queued.and(Ok(relocation))
    };
    store.run_to_end(start).await
}

fn enqueue_move(record: &mut SiteRecord, planned: &Move) -> Result<()> {
    let is_read_still = |job: &Job| {
        matches!(&job.task, Task::Vacate(left) if left.place == planned.to) && job.due > clock::date()
    };
    if record.current_move().is_some()
        || record.placement != planned.from
        || record.jobs.iter().any(is_read_still)
    {
        refuse!(Conflict, "{} is being moved already. Wait for that to end, or cancel it.", record.id);
    }
    record.enqueue(Task::Move(planned.clone()));
    Ok(())
}

/// Turns a destination into a place that is ready for the site, and counts the site into it.
async fn reserve(store: &Store, site: &SiteRecord, to: Destination) -> Result<Placement> {
    let (id, from) = (&site.id, &site.placement);
    let cluster = to.cluster.as_ref().unwrap_or(&from.cluster);
    store.clusters.require(cluster)?;
    if to.dedicated {
        let place = Placement { cluster: cluster.clone(), pool: None };
        if to.pool.is_some() {
            refuse!(BadInput, "Dedicated storage has no pool. Leave pool out, or ask for SHARED.");
        }
        if place == *from {
            refuse!(BadInput, "{id} has dedicated storage on {cluster} already.");
        }
        store.clusters.get(cluster)?.reach().await?;
        return Ok(place);
    }
    site.definitions.require_fit_for_pool(&store.limits)?;
    let Some(name) = &to.pool else { return store.pools.allocate_beside(cluster, from).await };
    let pools = store.pools.all().await?;
    let named = pools.iter().find(|pool| pool.name == *name);
    let Some(pool) = named.filter(|pool| to.cluster.is_none() || pool.cluster == *cluster) else {
        refuse!(BadInput, "There is no pool {} on {cluster}. The query `pools` lists them.", quoted(name))
    };
    if pool.placement() == *from {
        refuse!(BadInput, "{id} is in the pool {name} already.");
    }
    store.pools.allocate_in(pool).await
}

/// Returns at once; what was copied is erased in the background. `None` if there is no such move.
pub async fn cancel_relocation(store: &Arc<Store>, id: &str) -> Result<Option<Relocation>> {
    let Some(relocation) = store.relocations.find(id).await? else { return Ok(None) };
    if relocation.state == RelocationState::Cancelled {
        return Ok(Some(relocation));
    }
    let cancel = async move |store: Arc<Store>| {
        let cancel = |record: &mut SiteRecord| match record.current_move().cloned() {
            Some(found) if found.relocation == relocation.id && record.placement == found.from => {
                record.abandon(&found, RelocationState::Cancelled);
                Ok(())
            }
            _ => {
                refuse!(Conflict, "It is too late to cancel this move. Start another to move the site back.")
            }
        };
        store.catalog.amend_site(&relocation.site, cancel).await?;
        store.relocations.end(relocation.id, RelocationState::Cancelled).await?;
        store.jobs.wake();
        store.relocations.find(&relocation.id.to_hex()).await
    };
    store.run_to_end(cancel).await
}
