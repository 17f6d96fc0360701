//! Bounds how much one site has in the gets that it shares with others, who wait for the whole reply.
//!
//! An item's size is known only afterwards, so each id is priced as the large items that the site got lately.

use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

const BUDGET_BYTES: usize = 4 << 20;
/// The least price of an id, which bounds how many large items can be asked for before the first has come.
const SMALL_ITEM_BYTES: usize = 16 << 10;
const MEMORY: Duration = Duration::from_secs(10);

pub(crate) struct Shares {
    budget: Semaphore,
    /// Only the first in line is priced, so a long line pays the price of the moment.
    line: Mutex<()>,
    /// The size of a large item, and when it came.
    large: parking_lot::Mutex<Option<(usize, Instant)>>,
}

impl Default for Shares {
    fn default() -> Self {
        Self { budget: Semaphore::new(BUDGET_BYTES), line: Mutex::default(), large: None.into() }
    }
}

impl Shares {
    /// Waits for room for so many ids. Those that would fill over half of it get none, and must go alone.
    pub async fn take(&self, ids: usize) -> Option<SemaphorePermit<'_>> {
        let _first = self.line.lock().await;
        let price = ids.saturating_mul(self.expected_bytes());
        if price > BUDGET_BYTES / 2 {
            return None;
        }
        Some(self.budget.acquire_many(price as u32).await.expect("the semaphore is never closed"))
    }

    /// Learns from an item that the site got.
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
    fn at_once(shares: &Shares, ids: usize) -> usize {
        let take = || tokio::task::unconstrained(shares.take(ids)).now_or_never().flatten();
        Vec::from_iter(std::iter::from_fn(take)).len()
    }

    #[test]
    fn a_site_shares_fewer_ids_once_it_has_got_a_large_item() {
        let shares = Shares::default();
        assert_eq!([1, 128, 129].map(|ids| at_once(&shares, ids)), [256, 2, 0]);

        [400_000, 100, 20_000].into_iter().for_each(|bytes| shares.observe(bytes));

        assert_eq!([1, 5, 6].map(|ids| at_once(&shares, ids)), [10, 2, 0]);
    }

    #[test]
    fn a_large_item_is_forgotten() {
        let shares = Shares { large: Some((400_000, Instant::now() - MEMORY)).into(), ..Shares::default() };

        assert_eq!(at_once(&shares, 1), 256);
    }
}
