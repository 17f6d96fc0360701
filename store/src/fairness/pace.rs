//! Keeps a site whose requests compute for long from filling the queues of the threads that serve everyone.
//!
//! A task cannot be stopped in the middle of a step, and whoever is behind it waits. So once one of a site's
//! steps has been long, its steps line up here, and enter the runtime's queues no faster than they leave them.

use std::{
    pin::pin,
    task::Poll,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Semaphore, task::yield_now};

const LONG_STEP: Duration = Duration::from_millis(1);
/// How long a site is paced after a long step.
const MEMORY: Duration = Duration::from_secs(1);

pub(crate) struct Pace {
    /// One for each of the runtime's threads, so a site that is alone can still use them all.
    seats: Semaphore,
    last_long_step: Mutex<Option<Instant>>,
}

impl Pace {
    pub fn new() -> Self {
        Self { seats: Semaphore::new(Handle::current().metrics().num_workers()), last_long_step: None.into() }
    }

    /// A seat is held for one poll of `work`, and never while that waits.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let mut seat = None;
            if self.last_long_step.lock().is_some_and(|ended| ended.elapsed() < MEMORY) {
                seat = Some(self.seats.acquire().await);
                // Only a thread that has nothing else to run is sure to look at its sockets.
                yield_now().await;
            }
            let began = Instant::now();
            let step = futures::poll!(&mut work);
            if began.elapsed() > LONG_STEP {
                *self.last_long_step.lock() = Some(Instant::now());
            }
            drop(seat);
            match step {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => futures::pending!(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn a_newcomer_passes_the_waiting_steps_of_a_site_that_computes_for_long() {
        let (busy, order) = (Arc::new(Pace::new()), Arc::new(Mutex::new(Vec::new())));
        busy.run(async { std::thread::sleep(2 * LONG_STEP) }).await;
        let start = |pace: Arc<Pace>, name| {
            let order = order.clone();
            tokio::spawn(async move { pace.run(async { order.lock().push(name) }).await })
        };

        let mut tasks = Vec::from_iter((0..20).map(|_| start(busy.clone(), "busy")));
        tasks.push(start(Arc::new(Pace::new()), "quiet"));
        futures::future::try_join_all(tasks).await.unwrap();

        assert_eq!(order.lock().len(), 21);
        assert_eq!(order.lock()[0], "quiet");
    }
}
