//! Bounds how much heavy work one site has under way.
//!
//! What a query costs is known only afterwards, so a turn is priced by how long the site's last ones took. A
//! site with quick queries runs many at once and one with slow queries few, and the rest wait, by [`Priority`].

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

/// How far the request that wants a turn has come.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Priority {
    Beginning,
    /// It goes ahead of those that are beginning, or they would all come to hold items, and none would end.
    HoldingItems,
}

pub(super) struct Turns {
    budget: Arc<Semaphore>,
    /// Only the first in line is priced, so a long line pays the price of the moment.
    line: Mutex<()>,
    /// Lets one request that is beginning into the line at a time.
    door: Mutex<()>,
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
            door: Mutex::default(),
            typical: None.into(),
        }
    }

    pub async fn take(self: &Arc<Self>, priority: Priority) -> Turn {
        let _let_in = if priority == Priority::Beginning { Some(self.door.lock().await) } else { None };
        let _first = self.line.lock().await;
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
    use futures::{FutureExt, future};

    use super::*;

    /// How many turns can be held at once, after twenty that each took so long.
    async fn at_once_after(took: Duration) -> usize {
        let turns = Arc::new(Turns::new(2));
        for _ in 0..20 {
            turns.take(Priority::Beginning).await.began = Instant::now() - took;
        }
        let at_once = || tokio::task::unconstrained(turns.take(Priority::Beginning)).now_or_never();
        Vec::from_iter(std::iter::from_fn(at_once)).len()
    }

    #[tokio::test]
    async fn slow_queries_run_few_at_a_time_and_quick_ones_many() {
        assert_eq!(at_once_after(Duration::from_secs(1)).await, 2);
        assert_eq!(at_once_after(Duration::ZERO).await, 8);
    }

    #[tokio::test]
    async fn a_request_that_holds_items_passes_all_but_one_of_those_that_are_beginning() {
        let (turns, order) = (Arc::new(Turns::new(1)), parking_lot::Mutex::new(Vec::new()));
        let whole_budget = turns.budget.try_acquire_many(DEAREST.as_millis() as u32).unwrap();
        let take = async |(name, priority)| {
            let _turn = turns.take(priority).await;
            order.lock().push(name);
        };
        let beginning = ["first", "second", "third"].map(|name| (name, Priority::Beginning));
        let all = beginning.into_iter().chain([("holding", Priority::HoldingItems)]).map(take);

        future::join(future::join_all(all), async { drop(whole_budget) }).await;

        assert_eq!(*order.lock(), ["first", "holding", "second", "third"]);
    }
}
