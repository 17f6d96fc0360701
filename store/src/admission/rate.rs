//! A rate limit whose size an operator may change at any time.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Rate(Mutex<Option<(Quota, DefaultDirectRateLimiter)>>);

impl Rate {
    /// Allows `limit` in each `period`, all at once if they come so. The error says how long to wait.
    pub fn take(&self, count: usize, limit: i64, period: Duration) -> Result<(), Duration> {
        let Some(count) = NonZeroU32::new(u32::try_from(count).unwrap_or(u32::MAX)) else { return Ok(()) };
        let limit = NonZeroU32::new(u32::try_from(limit).unwrap_or(u32::MAX)).ok_or(period)?;
        let Some(quota) = Quota::with_period(period / limit.get()) else { return Ok(()) };
        let quota = quota.allow_burst(limit);

        let mut current = self.0.lock();
        current.take_if(|(former, _)| *former != quota);
        let (_, limiter) = current.get_or_insert_with(|| (quota, RateLimiter::direct(quota)));
        let verdict = limiter.check_n(count).map_err(|_more_than_a_burst| period)?;
        verdict.map_err(|not_until| not_until.wait_time_from(limiter.clock().now()))
    }
}
