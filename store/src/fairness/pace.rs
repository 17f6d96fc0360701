//! Keeps a site whose requests compute for long from filling the queues of the threads that serve everyone.
//!
//! A task cannot be stopped in the middle of a step, and whoever is behind it waits. So once one of a site's
//! steps has been long, its steps line up here, and enter the runtime's queues no faster than they leave them.

use std::{
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Semaphore, task::yield_now};

const LONG_STEP: Duration = Duration::from_millis(1);
/// How long a site is paced after a long step, and has company after another site's request.
const MEMORY: Duration = Duration::from_secs(1);

pub(crate) struct Pace {
    /// One for each of the runtime's threads. A step takes two while the site has company, and so leaves half.
    seats: Semaphore,
    seats_in_company: u32,
    last_long_step: Mutex<Option<Instant>>,
    company: Arc<Company>,
}

/// The address of the pace that began work last, and when it took over from another.
#[derive(Default)]
pub(crate) struct Company(Mutex<Option<(usize, Instant)>>);

impl Company {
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
    pub fn new(company: Arc<Company>) -> Self {
        let threads = Handle::current().metrics().num_workers();
        Self {
            seats: Semaphore::new(threads),
            seats_in_company: if threads > 1 { 2 } else { 1 },
            last_long_step: None.into(),
            company,
        }
    }

    /// A seat is held for one poll of `work`, and never while that waits. So `work` must not itself be paced, but
    /// in a task of its own: it would be given seats while nothing polls it.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.company.join(self);
        let mut work = pin!(work);
        loop {
            let mut seat = None;
            if self.last_long_step.lock().is_some_and(|ended| ended.elapsed() < MEMORY) {
                let seats = if self.company.is_present() { self.seats_in_company } else { 1 };
                seat = Some(self.seats.acquire_many(seats).await);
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
    async fn in_company_a_site_that_computes_for_long_has_half_of_the_threads() {
        let company = Arc::<Company>::default();
        let (busy, quiet) = (Arc::new(Pace::new(company.clone())), Pace::new(company));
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
