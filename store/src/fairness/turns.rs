//! Bounds how much heavy work one site has under way.
//!
//! What a query costs is known only afterwards, so a turn is priced by how long the site's last ones took. A
//! site with quick queries runs many at once and one with slow queries few, and the rest wait in order.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// A turn costs its expected milliseconds, within these bounds. At the upper one, a query is slow.
const CHEAPEST: u64 = 4;
const DEAREST: u64 = 64;

pub(super) struct Turns {
    budget: Arc<Semaphore>,
    /// Only the first in line is priced, so a long line pays the price of the moment.
    line: Mutex<()>,
    typical_micros: AtomicU64,
}

pub struct Turn {
    turns: Arc<Turns>,
    began: Instant,
    _paid: OwnedSemaphorePermit,
}

impl Turns {
    pub fn new(slow_queries: usize) -> Self {
        Self {
            budget: Arc::new(Semaphore::new(slow_queries * DEAREST as usize)),
            line: Mutex::default(),
            typical_micros: AtomicU64::new(DEAREST * 1000 / 2),
        }
    }

    pub async fn take(self: &Arc<Self>) -> Turn {
        let _first = self.line.lock().await;
        let price = (self.typical_micros.load(Relaxed) / 1000).clamp(CHEAPEST, DEAREST);
        let paid = self.budget.clone().acquire_many_owned(price as u32).await;
        Turn {
            turns: self.clone(),
            began: Instant::now(),
            _paid: paid.expect("the semaphore is never closed"),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Capped, so that one very slow query is forgotten after a few quick ones.
        let took = (self.began.elapsed().as_micros() as u64).min(4 * DEAREST * 1000);
        let typical = &self.turns.typical_micros;
        typical.store((3 * typical.load(Relaxed) + took) / 4, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    /// How many turns can be held at once, after twenty that each took so long.
    async fn at_once_after(took: Duration) -> usize {
        let turns = Arc::new(Turns::new(2));
        for _ in 0..20 {
            turns.take().await.began = Instant::now() - took;
        }
        Vec::from_iter(std::iter::from_fn(|| tokio::task::unconstrained(turns.take()).now_or_never())).len()
    }

    #[tokio::test]
    async fn slow_queries_run_few_at_a_time_and_quick_ones_many() {
        assert_eq!(at_once_after(Duration::from_secs(1)).await, 2);
        assert!(at_once_after(Duration::ZERO).await > 8);
    }
}
