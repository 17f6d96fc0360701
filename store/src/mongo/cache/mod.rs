//! Keeps what was read of items, and gives it again only while MongoDB would: single reads, and whole queries' answers.
//!
//! An entry is right if its reads saw the last write to its [`Source`]s that the [`Follower`] has heard of, and the
//! follower was checked after the request's [`Horizon`]. In any doubt the read goes to MongoDB. Permissions, definitions
//! and placement are part of the question or are applied to its answer, so the cache knows nothing of them.

mod follower;
mod shares;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use allot_model::Prefix;
use bytes::Bytes;
use foldhash::{HashMap, fast::RandomState};
use tokio::time::timeout;

use self::follower::{Checks, Follower, Slots};
use self::shares::{Share, Shares};
use super::{Batcher, Cluster, Clusters, Horizon, PhysicalCollection, Tick};
use crate::Lookups;

/// Since its last use. It also bounds how long something that was erased stays in a server's memory.
const KEPT_FOR: Duration = Duration::from_secs(60);
/// Nothing is kept of a collection that was written more lately than this, since it would soon be dropped.
const QUIET_FOR: Duration = Duration::from_millis(100);
/// After this a request stops waiting for a check, and meets the fault in its own reads.
const MAX_WAIT: Duration = Duration::from_secs(1);
const MAX_ENTRY_BYTES: usize = 128 << 10;
/// An entry that is this cheap is kept one miss sooner.
const SMALL_ENTRY_BYTES: usize = 2 << 10;
const ENTRY_OVERHEAD_BYTES: usize = 400;
const PART_OVERHEAD_BYTES: usize = 80;
/// So many questions that missed are remembered, by hash.
const MISSES_REMEMBERED: usize = 1 << 18;

/// One collection's items.
pub(crate) struct Source<'a> {
    pub physical: &'a PhysicalCollection,
    pub prefix: Prefix<'a>,
}

pub(crate) struct Question<'a> {
    pub cluster: &'a Cluster,
    pub site: &'a str,
    /// All that decides the answer, beside the items of its sources.
    pub text: Vec<u8>,
    /// How often it must have missed before its answer is worth the room. From 1 to 3.
    pub kept_after: u32,
}

/// Whether it is for a near horizon, and a question's text. What a near member gave never answers an exact read.
type Key = (bool, Vec<u8>);

pub struct ReadCache {
    entries: moka::sync::Cache<Key, Arc<Entry>, RandomState>,
    /// By cluster. It is empty if the cache is off.
    followers: HashMap<String, (Arc<Follower>, Arc<Batcher<Checks>>)>,
    shares: Shares,
    /// Each has part of a question's hash, and in its two lowest bits how often that missed.
    missed: Box<[AtomicU32]>,
    hasher: RandomState,
    pub lookups: Lookups,
}

pub(crate) struct Entry {
    pub parts: Vec<Bytes>,
    sources: Vec<Slots>,
    /// The horizon of its first read, and when its last one ended.
    horizon: Tick,
    ended: Tick,
    share: Share,
}

pub(crate) enum Lookup<'a> {
    Hit(Arc<Entry>),
    /// With a fill, if the answer is worth keeping.
    Miss(Option<Fill<'a>>),
}

/// Collects an answer, and where it came from.
pub(crate) struct Fill<'a> {
    cache: &'a ReadCache,
    follower: &'a Follower,
    key: Key,
    entry: Entry,
    max_bytes: usize,
}

impl ReadCache {
    pub(crate) fn new(bytes: usize, clusters: &Clusters) -> Self {
        let follow = |cluster: &Arc<Cluster>| {
            let follower = Follower::new(cluster.clone());
            (cluster.name.clone(), (follower.clone(), Batcher::new(Checks(follower))))
        };
        let entries = moka::sync::Cache::builder().max_capacity(bytes as u64).time_to_idle(KEPT_FOR);
        Self {
            entries: entries
                .weigher(|_, entry: &Arc<Entry>| entry.share.bytes() as u32)
                .build_with_hasher(Default::default()),
            followers: clusters.all().filter(|_| bytes > 0).map(follow).collect(),
            shares: Shares::new(bytes),
            missed: std::iter::repeat_with(AtomicU32::default).take(MISSES_REMEMBERED.min(bytes)).collect(),
            hasher: Default::default(),
            lookups: Lookups::default(),
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.followers.is_empty()
    }

    pub(crate) async fn look_up(&self, question: Question<'_>, horizon: &Horizon) -> Lookup<'_> {
        let Question { cluster, site, text, kept_after } = question;
        let Some((follower, checks)) = self.followers.get(&cluster.name) else { return Lookup::Miss(None) };
        let mut key = (horizon.is_near, text);
        if let Some(entry) = self.entries.get(&key) {
            let written = || follower.unchanged_since(&entry.sources);
            // The entry may hold a write that came after this query began. Its later reads must then see that too.
            let is_checked = || follower.was_checked_after(horizon.get().max(entry.ended));
            if written() < entry.horizon
                && !is_checked()
                && !cluster.choose_near(horizon)
                && follower.is_keeping_up()
                && timeout(MAX_WAIT, checks.submit(&(), ())).await.is_err()
            {
                follower.bypass();
            }
            // In this order: a check that ends between the two may have found a write.
            let (is_checked, written) = (is_checked(), written());
            if written < entry.horizon {
                horizon.raise(written);
                follower.keep_running();
                return self
                    .lookups
                    .count(is_checked.then_some(entry))
                    .map_or(Lookup::Miss(None), Lookup::Hit);
            }
            self.entries.invalidate(&key);
        }
        self.lookups.count(None::<()>);
        let max_bytes = match kept_after.saturating_sub(self.count_miss(&key)) {
            0 => {
                follower.keep_running();
                MAX_ENTRY_BYTES
            }
            1 => SMALL_ENTRY_BYTES,
            _ => return Lookup::Miss(None),
        };
        key.1.shrink_to_fit();
        let (share, bytes) = (self.shares.of(site), ENTRY_OVERHEAD_BYTES + key.1.len());
        let entry = Entry {
            parts: Vec::new(),
            sources: Vec::new(),
            horizon: horizon.get(),
            ended: Tick::NEVER,
            share,
        };
        Lookup::Miss(Fill { cache: self, follower, key, entry, max_bytes }.grown(bytes))
    }

    /// Returns how often the question missed before, up to 3.
    fn count_miss(&self, key: &Key) -> u32 {
        let hash = self.hasher.hash_one(key);
        let (remembered, mark) = (&self.missed[hash as usize % self.missed.len()], (hash >> 32) as u32 & !3);
        let before = remembered.load(Relaxed).checked_sub(mark).filter(|misses| *misses <= 3).unwrap_or(0);
        remembered.store(mark + (before + 1).min(3), Relaxed);
        before
    }

    /// Lets go of the entries that have expired, which otherwise waits for the cache's next use.
    pub(crate) async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(KEPT_FOR / 4).await;
            self.entries.run_pending_tasks();
        }
    }
}

impl Fill<'_> {
    /// Names something that the answer is read from. None if that was written too lately.
    pub fn of(mut self, source: &Source<'_>) -> Option<Self> {
        let slots = self.follower.slots_of(source);
        self.entry.sources.push(slots);
        (self.follower.unchanged_since(&[slots]).plus(QUIET_FOR) < self.entry.horizon).then_some(self)
    }

    /// None once the answer is too large to keep.
    pub fn with(self, part: &[u8]) -> Option<Self> {
        let mut fill = self.grown(part.len() + PART_OVERHEAD_BYTES)?;
        fill.entry.parts.push(Bytes::copy_from_slice(part));
        Some(fill)
    }

    /// Keeps the answer, which must be whole.
    pub fn finish(self) {
        self.cache.entries.insert(self.key, Arc::new(Entry { ended: Tick::now(), ..self.entry }));
    }

    fn grown(mut self, bytes: usize) -> Option<Self> {
        let share = &mut self.entry.share;
        (share.bytes() + bytes <= self.max_bytes && share.grow(bytes)).then_some(self)
    }
}
