//! Items: how they are stored, found and changed. Start at [`Items`].

mod alter;
mod bulk;
mod changes;
mod column;
mod define;
mod handle;
pub(crate) mod index;
mod item;
mod partition;
mod prefix;
mod purge;
mod query;
mod receipt;
mod transaction;
mod value;
mod viewer;
mod write;

use std::sync::Arc;

pub(crate) use self::{
    alter::{alter, tidy},
    bulk::{Copy, purge_staged, write_staged},
    partition::Partition,
    prefix::Prefix,
    purge::{purge, purge_baselines},
    query::Parser,
    viewer::Viewer,
    write::{Draft, Verdict},
};
pub use self::{
    bulk::{Copied, CopyMode, CopyRequest, Import, OnConflict},
    changes::{Change, ChangeKind, Feed, Write},
    column::Column,
    handle::Items,
    item::{Item, Row},
    query::{
        Aggregation, Direction, Figure, Filter, Group, Matching, Measure, Order, Page, Paging, Purpose,
        Window,
    },
    receipt::Receipt,
    transaction::Transaction,
    value::Cell,
    write::{Patch, PatchInput, Taken},
};
use crate::{Limits, batch::Batcher};

/// What all of a server's requests for items share.
pub(crate) struct Shared {
    gets: Arc<Batcher<query::Gets>>,
    inserts: Arc<Batcher<write::Inserts>>,
    streams: changes::Streams,
    /// A queue for each item that is being rewritten, by its hash. Losing one costs only a retry.
    turns: moka::sync::Cache<u64, Arc<tokio::sync::Mutex<()>>>,
    hasher: foldhash::quality::RandomState,
}

impl Shared {
    pub fn new(limits: &Limits) -> Self {
        Self {
            gets: Batcher::new(query::Gets { time_limit: limits.request_time() }),
            inserts: Batcher::new(write::Inserts),
            streams: changes::Streams::default(),
            turns: moka::sync::Cache::builder()
                .max_capacity(4096)
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .build(),
            hasher: Default::default(),
        }
    }
}
