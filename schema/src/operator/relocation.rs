//! Starts, watches and cancels moves.

use allot_model::quoted;
use allot_store::{Result, catalog, error, operations};
use async_graphql::{Context, Enum, ID, InputObject, Object, SimpleObject};

use super::pools::{Placement, Storage};
use super::store;
use crate::fixed::scalars::Count;

#[derive(Default)]
pub struct RelocationQuery;

#[Object]
impl RelocationQuery {
    /// A move that is under way, or that ended in the last 30 days.
    async fn relocation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The move's id.")] id: ID,
    ) -> Option<Result<Relocation>> {
        Some(store(context).relocations.find(&id).await.transpose()?.map(Into::into))
    }
}

#[derive(Default)]
pub struct RelocationMutation;

#[Object]
impl RelocationMutation {
    /// Starts to move a site, items and metrics alike, while it serves reads and writes. A move to shared
    /// storage is refused while the site has indexes that a pool cannot hold.
    async fn relocate_site(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] id: ID,
        #[graphql(desc = "Where to.")] to: Destination,
    ) -> Option<Result<Relocation>> {
        let Destination { storage, cluster, pool } = to;
        let to = operations::Destination { dedicated: storage == Storage::Dedicated, cluster, pool };
        Some(operations::relocate(store(context), &id, to).await.map(Into::into))
    }

    /// Leaves the site where it was. Once it has been switched over, this is a CONFLICT.
    async fn cancel_relocation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The move's id.")] id: ID,
    ) -> Option<Result<Relocation>> {
        let unknown = || Err(error!(NotFound, "There is no relocation {}.", quoted(&id)));
        let cancelled = operations::cancel_relocation(store(context), &id).await;
        Some(cancelled.transpose().unwrap_or_else(unknown).map(Into::into))
    }
}

/// Where to move a site.
#[derive(InputObject)]
struct Destination {
    /// A pool, or collections of its own.
    storage: Storage,
    /// If left out, the pool's cluster, or else the one that the site is on.
    cluster: Option<String>,
    /// For shared storage. If left out, the least used of the cluster's other pools.
    pool: Option<String>,
}

/// How far a move has come.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "catalog::RelocationState")]
enum RelocationState {
    /// Every document is being copied.
    Copying,
    /// What was written meanwhile is being copied.
    CatchingUp,
    /// Writes are held for a moment, and the site changes places.
    Switching,
    /// The site is served from its new place, and the old copy is being erased.
    Cleaning,
    /// The old copy is gone.
    Done,
    /// The site stayed where it was, as asked.
    Cancelled,
    /// The site stayed where it was, for the reason in `error`.
    Failed,
}

/// One move of a site.
#[derive(SimpleObject)]
pub struct Relocation {
    /// For `relocation` and `cancelRelocation`.
    id: ID,
    /// The site's id.
    site: ID,
    /// Where the site lay.
    from: Placement,
    /// Where it is going.
    to: Placement,
    /// How far it has come.
    state: RelocationState,
    /// Documents copied so far: items, and those that hold metrics.
    copied: Count,
    /// Documents to copy.
    total: Count,
    /// How long writes were held at the switch.
    pause_ms: Option<i64>,
    /// Why it failed, or why its last attempt did.
    error: Option<String>,
}

impl From<catalog::Relocation> for Relocation {
    fn from(moved: catalog::Relocation) -> Self {
        Self {
            id: ID(moved.id.to_hex()),
            site: ID(moved.site),
            from: (&moved.from).into(),
            to: (&moved.to).into(),
            state: moved.state.into(),
            copied: Count(moved.copied.unsigned_abs()),
            total: Count(moved.total.unsigned_abs()),
            pause_ms: moved.pause_ms,
            error: moved.error,
        }
    }
}
