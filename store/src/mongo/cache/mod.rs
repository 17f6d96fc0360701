//! Keeps what MongoDB answered to reads of items, and gives it again only while MongoDB would.
//!
//! An entry is right if its read saw the last write that the [`Follower`] has heard of, and the follower was
//! checked after the request's [`Horizon`]. In any doubt the read goes to MongoDB. Permissions, definitions and placement are
//! part of the question or are applied to its answer, so the cache knows nothing of them.

mod follower;
mod shares;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use allot_model::{Item, Prefix};
use foldhash::{HashMap, fast::RandomState};
use serde::Serialize;

use self::follower::{Checks, Follower};
use self::shares::{Share, Shares};
use super::{Batcher, Cluster, Clusters, Horizon, PhysicalCollection, Tick};
use crate::{Lookups, Result};

/// It also bounds how long something that was erased stays in a server's memory.
const KEPT_FOR: Duration = Duration::from_secs(60);
/// Nothing is kept of a collection that was written more lately than this, since it would soon be dropped.
const QUIET_FOR: Duration = Duration::from_millis(100);
const MAX_ENTRY_BYTES: usize = 128 << 10;
const ENTRY_OVERHEAD_BYTES: usize = 400;
const ITEM_OVERHEAD_BYTES: usize = 80;
/// So many questions that missed are remembered, by hash.
const MISSES_REMEMBERED: usize = 1 << 18;

/// Where a read goes.
pub(crate) struct Source<'a> {
    pub cluster: &'a Cluster,
    pub physical: &'a PhysicalCollection,
    pub prefix: Prefix<'a>,
}

type Key = (PhysicalCollection, Vec<u8>);

pub struct ReadCache {
    entries: moka::sync::Cache<Key, Arc<Entry>, RandomState>,
    /// By cluster. It is empty if the cache is off.
    followers: HashMap<String, (Arc<Follower>, Arc<Batcher<Checks>>)>,
    shares: Shares,
    missed: Box<[AtomicU32]>,
    hasher: RandomState,
    pub lookups: Lookups,
}

pub(crate) struct Entry {
    pub items: Vec<Item>,
    /// The horizon of the read from MongoDB, and when that ended.
    horizon: Tick,
    ended: Tick,
    share: Share,
}

pub(crate) enum Lookup<'a> {
    Hit(Arc<Entry>),
    /// With a fill, if the answer is worth keeping.
    Miss(Option<Fill<'a>>),
}

/// Collects the answer of a read from MongoDB.
pub(crate) struct Fill<'a> {
    cache: &'a ReadCache,
    key: Key,
    items: Vec<Item>,
    horizon: Tick,
    share: Share,
}

impl ReadCache {
    pub(crate) fn new(bytes: usize, clusters: &Clusters) -> Self {
        let follow = |cluster: &Arc<Cluster>| {
            let follower = Follower::new(cluster.clone());
            (cluster.name.clone(), (follower.clone(), Batcher::new(Checks(follower))))
        };
        let entries = moka::sync::Cache::builder().max_capacity(bytes as u64).time_to_live(KEPT_FOR);
        Self {
            entries: entries
                .weigher(|_, entry: &Arc<Entry>| entry.share.bytes() as u32)
                .build_with_hasher(Default::default()),
            followers: clusters.all().filter(|_| bytes > 0).map(follow).collect(),
            shares: Shares::new(bytes),
            missed: std::iter::repeat_with(AtomicU32::default).take(MISSES_REMEMBERED).collect(),
            hasher: Default::default(),
            lookups: Lookups::default(),
        }
    }

    /// `question` is all that decides the answer, beside the items of `source`.
    pub(crate) async fn look_up(
        &self,
        source: Source<'_>,
        question: impl Serialize,
        horizon: &Horizon,
    ) -> Result<Lookup<'_>> {
        let Some((follower, checks)) = self.followers.get(&source.cluster.name) else {
            return Ok(Lookup::Miss(None));
        };
        // What a near member gave is never the answer to an exact read.
        let key = (source.physical.clone(), encode(source.prefix, (horizon.is_near, question))?);
        if let Some(entry) = self.entries.get(&key) {
            let is_unchanged = || follower.unchanged_since(&source) < entry.horizon;
            // The entry may hold a write that came after this query began. Its later reads must then see that too.
            let is_checked = || follower.was_checked_after(horizon.get().max(entry.ended));
            if is_unchanged() && !is_checked() && !source.cluster.is_near(horizon) && follower.is_keeping_up()
            {
                // If it fails, the read from MongoDB is retried or reports why.
                _ = checks.submit(&(), ()).await;
            }
            // In this order: a check that ends between the two may have found a write.
            let (is_checked, is_unchanged) = (is_checked(), is_unchanged());
            if is_unchanged {
                horizon.raise(follower.unchanged_since(&source).min(entry.horizon));
                return Ok(self
                    .lookups
                    .count(is_checked.then_some(entry))
                    .map_or(Lookup::Miss(None), Lookup::Hit));
            }
            self.entries.invalidate(&key);
        }
        self.lookups.count(None::<()>);
        Ok(Lookup::Miss(self.fill(key, &source, follower, horizon.get())))
    }

    /// A question that is asked only once takes no room.
    fn fill(
        &self,
        mut key: Key,
        source: &Source<'_>,
        follower: &Arc<Follower>,
        horizon: Tick,
    ) -> Option<Fill<'_>> {
        let hash = self.hasher.hash_one(&key);
        let mark = (hash >> 32) as u32;
        if self.missed[hash as usize % MISSES_REMEMBERED].swap(mark, Relaxed) != mark {
            return None;
        }
        follower.keep_running();
        if horizon <= follower.unchanged_since(source).plus(QUIET_FOR) {
            return None;
        }
        key.1.shrink_to_fit();
        let (share, bytes) = (self.shares.of(source.prefix.site), ENTRY_OVERHEAD_BYTES + key.1.len());
        Fill { cache: self, key, items: Vec::new(), horizon, share }.grown(bytes)
    }

    /// Lets go of the entries that have expired, which otherwise waits for the cache's next use.
    pub(crate) async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(KEPT_FOR / 4).await;
            self.entries.run_pending_tasks();
        }
    }
}

fn encode(Prefix { site, database, collection }: Prefix<'_>, question: impl Serialize) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Whole<T> {
        parts: T,
    }
    Ok(bson::serialize_to_vec(&Whole { parts: (site, database.as_str(), collection, question) })?)
}

impl Fill<'_> {
    /// None once the answer is too large to keep.
    pub fn with(self, item: &Item) -> Option<Self> {
        let mut fill = self.grown(item.size() + ITEM_OVERHEAD_BYTES)?;
        // A copy, or it would keep the whole reply in memory.
        fill.items.push(Item::new(item.stored().to_owned()));
        Some(fill)
    }

    /// Keeps the answer, which must be whole.
    pub fn finish(self) {
        let Self { cache, key, items, horizon, share } = self;
        cache.entries.insert(key, Arc::new(Entry { items, horizon, ended: Tick::now(), share }));
    }

    fn grown(mut self, bytes: usize) -> Option<Self> {
        (self.share.bytes() + bytes <= MAX_ENTRY_BYTES && self.share.grow(bytes)).then_some(self)
    }
}
