//! Counts what a server has taken on. Past its capacity it refuses at once, instead of queueing.

use std::{sync::Arc, time::Duration};

use allot_store::{Error, Result, error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::settings::Capacity;

/// What is left of the [`Capacity`].
pub(super) struct FreeCapacity {
    requests: Arc<Semaphore>,
    bytes: Semaphore,
    all_bytes: usize,
}

impl FreeCapacity {
    pub fn new(capacity: &Capacity) -> Self {
        let all_bytes = capacity.max_buffered_bytes as usize;
        let requests = Arc::new(Semaphore::new(capacity.max_concurrent_requests as usize));
        Self { requests, bytes: Semaphore::new(all_bytes), all_bytes }
    }

    pub fn admit(&self) -> Result<OwnedSemaphorePermit> {
        self.requests.clone().try_acquire_owned().map_err(|_| overloaded())
    }

    pub fn free_requests(&self) -> usize {
        self.requests.available_permits()
    }

    pub fn buffer(&self) -> Buffered<'_> {
        Buffered { capacity: self, held: None }
    }
}

/// The memory that one request's body takes, until this is dropped.
pub(super) struct Buffered<'a> {
    capacity: &'a FreeCapacity,
    held: Option<SemaphorePermit<'a>>,
}

impl Buffered<'_> {
    /// Small bodies are not counted, so that a flood of large ones cannot shut them out.
    const FREE_BYTES: usize = 32 << 10;

    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let held = self.held.as_ref().map_or(0, SemaphorePermit::num_permits);
        // A body that the limits allow can always run, if alone.
        let more = bytes.saturating_sub(Self::FREE_BYTES).min(self.capacity.all_bytes).saturating_sub(held);
        if more > 0 {
            let permit = self.capacity.bytes.try_acquire_many(more as u32).map_err(|_| overloaded())?;
            match &mut self.held {
                Some(held) => held.merge(permit),
                none => *none = Some(permit),
            }
        }
        Ok(())
    }
}

fn overloaded() -> Error {
    let mut error = error!(Unavailable, "The server is overloaded, and did nothing. Try again shortly.");
    error.retry_after = Some(Duration::from_secs(1));
    error
}
