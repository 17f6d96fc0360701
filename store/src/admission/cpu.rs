//! Shares the CPU. A task cannot be interrupted while it is being polled, so each poll of a large request first takes
//! its part of a budget. The memory that a request holds stands for how long its polls may take.

use std::task::{Context, Poll, Wake};
use std::{pin::pin, sync::Arc, time::Instant};

use tokio::sync::Notify;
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
    let (mut work, mut alarm) = (pin!(work), None::<Arc<Alarm>>);
    loop {
        let bytes = bytes().min(LARGE_BYTES);
        if bytes < PACED_BYTES {
            if let Poll::Ready(outcome) = futures::poll!(work.as_mut()) {
                return outcome;
            }
            futures::pending!();
            continue;
        }
        let price = if bytes == LARGE_BYTES { (2 * bytes).min(cpu.size / 11 * 8) } else { bytes };
        let claim = cpu.wait(client, arrival, move || price).await;
        // Lets the runtime check its sockets for other requests.
        yield_now().await;
        let alarm = &*alarm.get_or_insert_default();
        let mut step = || work.as_mut().poll(&mut Context::from_waker(&alarm.clone().into()));
        if let Poll::Ready(outcome) = if bytes == LARGE_BYTES { block_in_place(step) } else { step() } {
            return outcome;
        }
        drop(claim);
        alarm.0.notified().await;
    }
}

/// Tells that paced work can go on. A wake of its task does not: two in one task would wake each other by yielding,
/// without end.
#[derive(Default)]
struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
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

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::poll_fn};

    use allot_model::Caller;
    use futures::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn waiting_work_is_not_polled_when_its_task_wakes_for_something_else() {
        let (cpu, client) = (budget(), Client::of(&Caller::default(), [192, 0, 2, 1].into()));
        let ((send, mut receive), polls) = (oneshot::channel(), Cell::new(0));
        let work = poll_fn(|context| {
            polls.set(polls.get() + 1);
            receive.poll_unpin(context)
        });
        let other = async {
            for _ in 0..100 {
                yield_now().await;
            }
            send.send("done").unwrap();
        };

        let (outcome, ()) = tokio::join!(paced(&cpu, client, Instant::now(), || PACED_BYTES, work), other);

        assert_eq!((outcome, polls.get()), (Ok("done"), 2));
    }
}
