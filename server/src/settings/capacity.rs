//! The limits on HTTP: how much one server takes on, and how long it waits for a client.

use std::time::Duration;

pub const DEFAULT_BODY_BYTES: usize = 16 << 20;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Capacity")]
pub struct Capacity {
    /// Connections to the site listener, WebSockets included
    #[arg(long, env = "ALLOT_MAX_CONNECTIONS", default_value_t = 20_000, value_name = "N")]
    pub max_connections: usize,
    /// Bytes in a request body
    #[arg(long, env = "ALLOT_MAX_BODY_BYTES", default_value_t = DEFAULT_BODY_BYTES, value_name = "N")]
    pub max_body_bytes: usize,
    /// Bytes in an imported file
    #[arg(long, env = "ALLOT_MAX_IMPORT_BYTES", default_value_t = 1 << 30, value_name = "N")]
    pub max_import_bytes: u64,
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
    pub(crate) fn idle(&self) -> Duration {
        Duration::from_millis(self.max_idle_ms)
    }

    pub(crate) fn stall(&self) -> Duration {
        Duration::from_millis(self.max_stall_ms)
    }
}
