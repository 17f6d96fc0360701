//! Stops a site whose requests use much CPU from delaying all other sites.
//!
//! A task cannot be interrupted while it is being polled. So once one poll for a site has taken long, each of that
//! site's polls first waits for a permit, and other sites' tasks get ahead of them.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Semaphore, task::yield_now};

const LONG_STEP: Duration = Duration::from_millis(1);
/// How long a site stays paced after a long poll, and how long other sites count as active after a request.
const MEMORY: Duration = Duration::from_secs(1);

pub(crate) struct Pace {
    /// One for each of the runtime's threads. While other sites are active each poll takes two, so this site uses at
    /// most half of the threads.
    permits: Semaphore,
    permits_beside_others: u32,
    last_long_step: Mutex<Option<Instant>>,
    neighbours: Arc<Neighbours>,
}

/// Tells whether several sites are active: the address of the last `Pace` to start work, and when that last changed.
#[derive(Default)]
pub(crate) struct Neighbours(Mutex<Option<(usize, Instant)>>);

impl Neighbours {
    fn join(&self, pace: &Pace) {
        let (mut last, address) = (self.0.lock(), std::ptr::from_ref(pace).addr());
        if last.is_none_or(|(other, _)| other != address) {
            *last = Some((address, Instant::now()));
        }
    }

    fn is_present(&self) -> bool {
        self.0.lock().is_some_and(|(_, changed)| changed.elapsed() < MEMORY)
    }
}

impl Pace {
    pub fn new(neighbours: Arc<Neighbours>) -> Self {
        let threads = Handle::current().metrics().num_workers();
        Self {
            permits: Semaphore::new(threads),
            permits_beside_others: if threads > 1 { 2 } else { 1 },
            last_long_step: None.into(),
            neighbours,
        }
    }

    /// Holds a permit during each poll of `work`, and none while it waits. Do not nest this within one task: the inner
    /// call could be given permits while nothing polls it.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.neighbours.join(self);
        let mut work = pin!(work);
        loop {
            let mut permit = None;
            if self.last_long_step.lock().is_some_and(|ended| ended.elapsed() < MEMORY) {
                let permits = if self.neighbours.is_present() { self.permits_beside_others } else { 1 };
                permit = Some(self.permits.acquire_many(permits).await);
                // Yields, so that the runtime gets to check its sockets for other sites' requests.
                yield_now().await;
            }
            let began = Instant::now();
            let step = futures::poll!(&mut work);
            if began.elapsed() > LONG_STEP {
                *self.last_long_step.lock() = Some(Instant::now());
            }
            drop(permit);
            match step {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => futures::pending!(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_newcomer_passes_the_waiting_steps_of_a_site_that_computes_for_long() {
        let (busy, order) = (Arc::new(Pace::new(Arc::default())), Arc::new(Mutex::new(Vec::new())));
        busy.run(async { std::thread::sleep(2 * LONG_STEP) }).await;
        let start = |pace: Arc<Pace>, name| {
            let order = order.clone();
            tokio::spawn(async move { pace.run(async { order.lock().push(name) }).await })
        };

        let mut tasks = Vec::from_iter((0..20).map(|_| start(busy.clone(), "busy")));
        tasks.push(start(Arc::new(Pace::new(Arc::default())), "quiet"));
        futures::future::try_join_all(tasks).await.unwrap();

        assert_eq!(order.lock().len(), 21);
        assert_eq!(order.lock()[0], "quiet");
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn beside_others_a_site_that_computes_for_long_has_half_of_the_threads() {
        let neighbours = Arc::<Neighbours>::default();
        let (busy, quiet) = (Arc::new(Pace::new(neighbours.clone())), Pace::new(neighbours));
        busy.run(async { std::thread::sleep(2 * LONG_STEP) }).await;
        quiet.run(async {}).await;
        let one_thread = Arc::new(Mutex::new(()));
        let step = |_| {
            let (busy, one_thread) = (busy.clone(), one_thread.clone());
            let is_alone =
                async move { one_thread.try_lock().map(|_held| std::thread::sleep(LONG_STEP)).is_some() };
            tokio::spawn(async move { busy.run(is_alone).await })
        };

        let were_alone = futures::future::try_join_all((0..8).map(step)).await.unwrap();

        assert_eq!(were_alone, [true; 8]);
    }
}
