//! Limits how many costly queries one site runs at once.
//!
//! A query's cost is unknown until it has run, so each is charged what the site's last ones took. A site with quick
//! queries runs many at once, and one with slow queries few. The rest wait, by [`Priority`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// A query is charged its expected time, within these bounds. One that reaches the upper bound counts as slow. The
/// lower bound limits how many slow queries can start before the first has ended.
const CHEAPEST: Duration = Duration::from_millis(16);
const DEAREST: Duration = Duration::from_millis(64);
/// The time that is expected of a query when the site has run none for [`MEMORY`].
const UNKNOWN: Duration = Duration::from_millis(32);
const MEMORY: Duration = Duration::from_secs(1);

/// Whether a request has read any items yet.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Priority {
    Beginning,
    /// Such a request goes first. Otherwise all requests would come to hold items in memory before any ended.
    HoldingItems,
}

pub(crate) struct Throttle {
    budget: Arc<Semaphore>,
    /// Requests queue here, and each is charged when it reaches the front, by the latest estimate.
    line: Mutex<()>,
    /// New requests pass this one at a time, so that those which hold items can get ahead of them.
    entrance: Mutex<()>,
    /// How long recent queries took, and when the last one ended.
    typical: parking_lot::Mutex<Option<(Duration, Instant)>>,
}

pub struct ThrottlePermit {
    throttle: Arc<Throttle>,
    began: Instant,
    _paid: OwnedSemaphorePermit,
}

impl Throttle {
    pub fn new(slow_queries: usize) -> Self {
        Self {
            budget: Arc::new(Semaphore::new(slow_queries * DEAREST.as_millis() as usize)),
            line: Mutex::default(),
            entrance: Mutex::default(),
            typical: None.into(),
        }
    }

    pub async fn take(self: &Arc<Self>, priority: Priority) -> ThrottlePermit {
        let _let_in = if priority == Priority::Beginning { Some(self.entrance.lock().await) } else { None };
        let _first = self.line.lock().await;
        let price = expected(*self.typical.lock()).clamp(CHEAPEST, DEAREST).as_millis();
        let paid = self.budget.clone().acquire_many_owned(price as u32).await;
        ThrottlePermit {
            throttle: self.clone(),
            began: Instant::now(),
            _paid: paid.expect("the semaphore is never closed"),
        }
    }
}

impl Drop for ThrottlePermit {
    fn drop(&mut self) {
        // Capped, so that one very slow query is forgotten after a few quick ones.
        let took = self.began.elapsed().min(4 * DEAREST);
        let mut typical = self.throttle.typical.lock();
        *typical = Some(((3 * expected(*typical) + took) / 4, Instant::now()));
    }
}

/// A site that was quick and then went quiet counts as unknown again. One that was slow stays slow, since slow queries
/// end seldom.
fn expected(typical: Option<(Duration, Instant)>) -> Duration {
    typical.map_or(UNKNOWN, |(took, ended)| if ended.elapsed() < MEMORY { took } else { took.max(UNKNOWN) })
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future};

    use super::*;

    /// How many permits can be held at once, after twenty queries that each took this long.
    async fn at_once_after(took: Duration) -> usize {
        let throttle = Arc::new(Throttle::new(2));
        for _ in 0..20 {
            throttle.take(Priority::Beginning).await.began = Instant::now() - took;
        }
        let at_once = || tokio::task::unconstrained(throttle.take(Priority::Beginning)).now_or_never();
        Vec::from_iter(std::iter::from_fn(at_once)).len()
    }

    #[tokio::test]
    async fn slow_queries_run_few_at_a_time_and_quick_ones_many() {
        assert_eq!(at_once_after(Duration::from_secs(1)).await, 2);
        assert_eq!(at_once_after(Duration::ZERO).await, 8);
    }

    #[tokio::test]
    async fn a_request_that_holds_items_passes_all_but_one_of_those_that_are_beginning() {
        let (throttle, order) = (Arc::new(Throttle::new(1)), parking_lot::Mutex::new(Vec::new()));
        let whole_budget = throttle.budget.try_acquire_many(DEAREST.as_millis() as u32).unwrap();
        let take = async |(name, priority)| {
            let _permit = throttle.take(priority).await;
            order.lock().push(name);
        };
        let beginning = ["first", "second", "third"].map(|name| (name, Priority::Beginning));
        let all = beginning.into_iter().chain([("holding", Priority::HoldingItems)]).map(take);

        future::join(future::join_all(all), async { drop(whole_budget) }).await;

        assert_eq!(*order.lock(), ["first", "holding", "second", "third"]);
    }
}
