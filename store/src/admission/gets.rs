//! Limits one site's part in the get commands that sites share, since all of them wait for the whole reply.
//!
//! An item's size is unknown until it is read, so each id is charged the size of the large items that the site read
//! lately.

use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

const BUDGET_BYTES: usize = 4 << 20;
/// The least that an id is charged. It limits how many large items can be asked for before one has been seen.
const SMALL_ITEM_BYTES: usize = 16 << 10;
const MEMORY: Duration = Duration::from_secs(10);

pub(crate) struct GetBudget {
    budget: Semaphore,
    /// Requests queue here, and each is charged when it reaches the front, by the latest estimate.
    line: Mutex<()>,
    /// The size of a large item, and when it came.
    large: parking_lot::Mutex<Option<(usize, Instant)>>,
}

impl Default for GetBudget {
    fn default() -> Self {
        Self { budget: Semaphore::new(BUDGET_BYTES), line: Mutex::default(), large: None.into() }
    }
}

impl GetBudget {
    /// Waits until the budget has room for this many ids. None if they need over half of it: they then get a command of
    /// their own.
    pub async fn take(&self, ids: usize) -> Option<SemaphorePermit<'_>> {
        let _first = self.line.lock().await;
        let price = ids.saturating_mul(self.expected_bytes());
        if price > BUDGET_BYTES / 2 {
            return None;
        }
        Some(self.budget.acquire_many(price as u32).await.expect("the semaphore is never closed"))
    }

    /// Notes the size of an item that was read.
    pub fn observe(&self, bytes: usize) {
        if bytes > SMALL_ITEM_BYTES && bytes > self.expected_bytes() / 2 {
            *self.large.lock() = Some((bytes, Instant::now()));
        }
    }

    fn expected_bytes(&self) -> usize {
        self.large
            .lock()
            .filter(|(_, came)| came.elapsed() < MEMORY)
            .map_or(SMALL_ITEM_BYTES, |(bytes, _)| bytes)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// How many gets of so many ids can share commands at once.
    fn at_once(gets: &GetBudget, ids: usize) -> usize {
        let take = || tokio::task::unconstrained(gets.take(ids)).now_or_never().flatten();
        Vec::from_iter(std::iter::from_fn(take)).len()
    }

    #[test]
    fn a_site_shares_fewer_ids_once_it_has_got_a_large_item() {
        let gets = GetBudget::default();
        assert_eq!([1, 128, 129].map(|ids| at_once(&gets, ids)), [256, 2, 0]);

        [400_000, 100, 20_000].into_iter().for_each(|bytes| gets.observe(bytes));

        assert_eq!([1, 5, 6].map(|ids| at_once(&gets, ids)), [10, 2, 0]);
    }

    #[test]
    fn a_large_item_is_forgotten() {
        let gets =
            GetBudget { large: Some((400_000, Instant::now() - MEMORY)).into(), ..GetBudget::default() };

        assert_eq!(at_once(&gets, 1), 256);
    }
}
