//! The connection that evictable claims belong to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Holder {
    /// Cancelled when it must close, to make room for a client who holds less.
    pub evicted: CancellationToken,
    running: AtomicUsize,
}

/// A request under way. Its connection is not evicted meanwhile.
pub(super) struct Running(Arc<Holder>);

impl Holder {
    pub(super) fn run(self: &Arc<Self>) -> Running {
        self.running.fetch_add(1, Relaxed);
        Running(self.clone())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.load(Relaxed) == 0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}
