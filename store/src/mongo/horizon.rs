//! How new the answers to a query's reads must be.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::near::{MAX_AGE, Member};
use super::tick::{SharedTick, Tick};

/// A query's next read must see every write that was acknowledged before this instant.
pub(crate) struct Horizon {
    tick: SharedTick,
    /// Whether a near member may answer.
    pub is_near: bool,
    is_cached: AtomicBool,
    pub(super) member: OnceLock<Arc<Member>>,
}

impl Horizon {
    pub fn exact() -> Self {
        Self::new(Tick::now(), false)
    }

    /// A few seconds ago, but never before the site's record was read. What that record relies on, such as a move's
    /// copy or an index, was written before it.
    pub fn near(record_read: Tick) -> Self {
        Self::new(Tick::now().minus(MAX_AGE).max(record_read), true)
    }

    fn new(tick: Tick, is_near: bool) -> Self {
        Self { tick: SharedTick::new(tick), is_near, is_cached: true.into(), member: OnceLock::new() }
    }

    /// For reads that must agree with each other. The cache and a near member can be seconds apart.
    pub fn use_one_source(&self) {
        self.is_cached.store(!self.is_near, Relaxed);
    }

    pub fn is_cached(&self) -> bool {
        self.is_cached.load(Relaxed)
    }

    pub fn get(&self) -> Tick {
        self.tick.get()
    }

    /// Keeps later reads from going back behind what one has shown.
    pub fn raise(&self, tick: Tick) {
        self.tick.raise(tick);
    }

    /// Call it after a read from the primary.
    pub fn advance(&self) {
        self.raise(Tick::now());
    }
}
