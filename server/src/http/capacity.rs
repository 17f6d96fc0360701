//! How much one server takes on. Past that it says so at once, instead of queueing.

use std::sync::Arc;
use std::time::Duration;

use allot_store::{Code, Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Capacity")]
pub struct Capacity {
    /// Connections to one listener, WebSockets included
    #[arg(long, env = "ALLOT_MAX_CONNECTIONS", default_value_t = 20_000, value_name = "N")]
    pub max_connections: u32,
    /// Requests of sites that run at once
    #[arg(long, env = "ALLOT_MAX_CONCURRENT_REQUESTS", default_value_t = 2_000, value_name = "N")]
    pub max_concurrent_requests: u32,
    /// Bytes of memory for the bodies of all requests under way
    #[arg(long, env = "ALLOT_MAX_BUFFERED_BYTES", default_value_t = 256 << 20, value_name = "N")]
    pub max_buffered_bytes: u32,
    /// JSON values in a request body
    #[arg(long, env = "ALLOT_MAX_BODY_VALUES", default_value_t = 1_500_000, value_name = "N")]
    pub max_body_values: usize,
    /// Operations open at once on one WebSocket
    #[arg(long, env = "ALLOT_MAX_SOCKET_OPERATIONS", default_value_t = 100, value_name = "N")]
    pub max_socket_operations: usize,
    /// Bytes in a WebSocket message from a client
    #[arg(long, env = "ALLOT_MAX_SOCKET_MESSAGE_BYTES", default_value_t = 1 << 20, value_name = "N")]
    pub max_socket_message_bytes: usize,
    /// Milliseconds that a connection may stay silent, or take over a request's headers
    #[arg(long, env = "ALLOT_MAX_IDLE_MS", default_value_t = 75_000, value_name = "N")]
    pub max_idle_ms: u64,
    /// Milliseconds that a client may take to send a GraphQL body, or pause in an upload or a download
    #[arg(long, env = "ALLOT_MAX_STALL_MS", default_value_t = 30_000, value_name = "N")]
    pub max_stall_ms: u64,
}

impl Capacity {
    pub(super) fn idle(&self) -> Duration {
        Duration::from_millis(self.max_idle_ms)
    }

    pub(super) fn stall(&self) -> Duration {
        Duration::from_millis(self.max_stall_ms)
    }
}

/// What is left of the [`Capacity`].
pub(super) struct Room {
    requests: Arc<Semaphore>,
    bytes: Semaphore,
    all_bytes: usize,
}

impl Room {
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
        Buffered { room: self, held: None }
    }
}

/// The memory that one request's body takes, until this is dropped.
pub(super) struct Buffered<'a> {
    room: &'a Room,
    held: Option<SemaphorePermit<'a>>,
}

impl Buffered<'_> {
    /// Small bodies are not counted, so that a flood of large ones cannot shut them out.
    const FREE_BYTES: usize = 32 << 10;

    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let held = self.held.as_ref().map_or(0, SemaphorePermit::num_permits);
        // A body that the limits allow can always run, if alone.
        let more = bytes.saturating_sub(Self::FREE_BYTES).min(self.room.all_bytes).saturating_sub(held);
        if more > 0 {
            let permit = self.room.bytes.try_acquire_many(more as u32).map_err(|_| overloaded())?;
            match &mut self.held {
                Some(held) => held.merge(permit),
                none => *none = Some(permit),
            }
        }
        Ok(())
    }
}

fn overloaded() -> Error {
    let mut error =
        Code::Unavailable.because("The server is overloaded, and did nothing. Try again shortly.");
    error.retry_after = Some(Duration::from_secs(1));
    error
}
