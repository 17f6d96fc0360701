//! Orders what happens on this server.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// An instant that fits an atomic. Equal ones prove no order, so only `<` and `>` may vouch for anything.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, serde::Serialize)]
pub(crate) struct Tick(u64);

impl Tick {
    pub const FIRST: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub fn now() -> Self {
        static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(FIRST.elapsed().as_nanos() as u64)
    }

    pub fn plus(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_nanos() as u64))
    }

    pub fn minus(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(time.as_nanos() as u64))
    }
}

/// It starts as the first tick.
#[derive(Default)]
pub(super) struct SharedTick(AtomicU64);

impl SharedTick {
    pub fn new(tick: Tick) -> Self {
        Self(tick.0.into())
    }

    pub fn get(&self) -> Tick {
        Tick(self.0.load(SeqCst))
    }

    pub fn set(&self, tick: Tick) {
        self.0.store(tick.0, SeqCst);
    }

    pub fn raise(&self, tick: Tick) {
        self.0.fetch_max(tick.0, SeqCst);
    }
}
