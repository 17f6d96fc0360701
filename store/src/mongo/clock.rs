//! The time as the catalog's MongoDB tells it. Whatever erases, revokes or dates goes by this clock, so one
//! server whose own clock is wrong does no harm.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::RwLock;

/// A server whose own clock is further than this from MongoDB's is not ready.
pub const MAX_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// What MongoDB's clock showed at one instant of the monotonic clock. None until MongoDB has answered.
static ANCHOR: RwLock<Option<(Instant, Timestamp)>> = RwLock::new(None);

pub fn now() -> Timestamp {
    ANCHOR.read().map_or_else(Timestamp::now, |(instant, time)| time + instant.elapsed())
}

/// How far this server's own clock is ahead of MongoDB's.
pub fn skew() -> SignedDuration {
    Timestamp::now().duration_since(now())
}

/// [`now`], in the form that is stored.
pub(crate) fn date() -> bson::DateTime {
    bson::DateTime::from_millis(now().as_millisecond())
}

pub(crate) fn date_in(delay: Duration) -> bson::DateTime {
    date().saturating_add_duration(delay)
}

/// Adjusts the clock by a reply that has just arrived: MongoDB's clock showed `time` at some instant since `sent`.
///
/// The clock moves only as far as that proves it wrong, so the jitter of round trips never sets it back.
pub(crate) fn observe(sent: Instant, time: bson::DateTime) {
    let Ok(earliest) = Timestamp::from_millisecond(time.timestamp_millis()) else { return };
    let (instant, believed) = (Instant::now(), now());
    let latest = earliest + sent.elapsed() + Duration::from_millis(1);
    *ANCHOR.write() = Some((instant, believed.clamp(earliest, latest)));
}

/// A token's `iat` is in whole seconds, so a revocation takes effect from the start of one.
pub(crate) fn next_second() -> i64 {
    now().as_second() + 1
}

/// Waits, for a second at most, until tokens that are issued have this `iat`.
pub(crate) async fn reach_second(second: i64) {
    let remaining = (second * 1000 - now().as_millisecond()).clamp(0, 1000);
    if remaining > 0 {
        tokio::time::sleep(Duration::from_millis(remaining.unsigned_abs())).await;
    }
}
