//! Shares the CPU. A task cannot be interrupted while it is being polled, so each poll of a large request first takes
//! its part of a budget. The memory that a request holds stands for how long its polls may take.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Instant};

use tokio::task::{block_in_place, yield_now};

use super::{Admission, Budget, Client};
use crate::{Result, task};

/// Work on less than this takes well under a millisecond, and runs at once.
pub(super) const PACED_BYTES: usize = 256 << 10;
/// Work on this much leaves the threads that serve requests. It pays double, and so gets at most half of the cores.
pub const LARGE_BYTES: usize = 2 << 20;

pub(super) fn budget() -> Arc<Budget> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // With what the rule leaves free, one client can then use every core.
    Budget::new("cpu", cores * LARGE_BYTES / 8 * 11, usize::MAX)
}

/// Holds a claim during each poll of `work`, and none while it waits.
pub(super) async fn paced<F: Future>(
    cpu: &Arc<Budget>,
    client: Client,
    arrival: Instant,
    bytes: impl Fn() -> usize,
    work: F,
) -> F::Output {
    let mut work = pin!(work);
    loop {
        let (bytes, mut claim) = (bytes().min(LARGE_BYTES), None);
        if bytes >= PACED_BYTES {
            let price = if bytes == LARGE_BYTES { (2 * bytes).min(cpu.size / 11 * 8) } else { bytes };
            claim = Some(cpu.wait(client, arrival, move || price).await);
            // Lets the runtime check its sockets for other requests.
            yield_now().await;
        }
        let step = poll_fn(|context| match bytes {
            LARGE_BYTES => Poll::Ready(block_in_place(|| work.as_mut().poll(context))),
            _ => Poll::Ready(work.as_mut().poll(context)),
        });
        if let Poll::Ready(outcome) = step.await {
            return outcome;
        }
        drop(claim);
        futures::pending!();
    }
}

impl Admission {
    /// Runs arithmetic that is as much work as parsing so many bytes. Any but a little gets a task of its own.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        client: Client,
        arrival: Instant,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if bytes < PACED_BYTES {
            return Ok(work());
        }
        let cpu = self.cpu.clone();
        Ok(task::spawn(async move { paced(&cpu, client, arrival, || bytes, async { work() }).await }).await?)
    }
}
