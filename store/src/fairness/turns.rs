//! Bounds how much heavy work one site has under way.
//!
//! What a query costs is known only afterwards, so a turn is priced by how long the site's last ones took. A
//! site with quick queries runs many at once and one with slow queries few, and the rest wait in order.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// A turn costs its expected milliseconds, within these bounds. At the upper one, a query is slow. The lower one
/// bounds how many slow queries can start before the first of them has shown what it costs.
const CHEAPEST: Duration = Duration::from_millis(16);
const DEAREST: Duration = Duration::from_millis(64);
/// What is expected of a site that has ended no turn for [`MEMORY`].
const UNKNOWN: Duration = Duration::from_millis(32);
const MEMORY: Duration = Duration::from_secs(1);

pub(super) struct Turns {
    budget: Arc<Semaphore>,
    /// Only the first in line is priced, so a long line pays the price of the moment.
    line: Mutex<()>,
    /// How long the last turns took, and when the last of them ended.
    typical: parking_lot::Mutex<Option<(Duration, Instant)>>,
}

pub struct Turn {
    turns: Arc<Turns>,
    began: Instant,
    _paid: OwnedSemaphorePermit,
}

impl Turns {
    pub fn new(slow_queries: usize) -> Self {
        Self {
            budget: Arc::new(Semaphore::new(slow_queries * DEAREST.as_millis() as usize)),
            line: Mutex::default(),
            typical: None.into(),
        }
    }

    pub async fn take(self: &Arc<Self>) -> Turn {
        let _first = self.line.lock().await;
        self.take_next().await
    }

    /// Passes the line.
    pub async fn take_next(self: &Arc<Self>) -> Turn {
        let price = expected(*self.typical.lock()).clamp(CHEAPEST, DEAREST).as_millis();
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
        let took = self.began.elapsed().min(4 * DEAREST);
        let mut typical = self.turns.typical.lock();
        *typical = Some(((3 * expected(*typical) + took) / 4, Instant::now()));
    }
}

/// Slow turns end seldom, so only quickness is forgotten with time.
fn expected(typical: Option<(Duration, Instant)>) -> Duration {
    typical.map_or(UNKNOWN, |(took, ended)| if ended.elapsed() < MEMORY { took } else { took.max(UNKNOWN) })
}

#[cfg(test)]
mod tests {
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
        assert_eq!(at_once_after(Duration::ZERO).await, 8);
    }
}
