//! Spawns tasks that stay in the current `tracing` span, so that what they log names their request and their site.
//!
//! Work that serves many requests, or outlives the one that began it by long, uses `tokio::spawn` itself.

use tokio::task::JoinHandle;
use tracing::{Instrument, Span};

/// The target of the spans whose fields are added to every log line within them.
pub const CONTEXT: &str = "context";

pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(work.in_current_span())
}

pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let span = Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work))
}

/// The span of a job that no request waits for.
pub(crate) fn context_of_job(site: &str) -> Span {
    tracing::info_span!(target: CONTEXT, "job", allot.site = site)
}
