//! How long a collection keeps its items' earlier versions.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Result, refuse};

const MAX_DAYS: i32 = 365;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Retention {
    pub days: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    raised: Option<Raise>,
}

/// Versions that were stored before `days` was raised expire as they would have.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
struct Raise {
    at: Timestamp,
    /// How long those are kept, at the least.
    former: SignedDuration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { days: 7, raised: None }
    }
}

impl Retention {
    pub(super) fn set_days(&mut self, days: i32) -> Result<()> {
        if !(0..=MAX_DAYS).contains(&days) {
            refuse!(BadInput, "historyDays is 0 to {MAX_DAYS}, not {days}.");
        }
        self.days = days;
        Ok(())
    }

    pub fn duration(self) -> SignedDuration {
        SignedDuration::from_hours(24 * i64::from(self.days))
    }

    /// Every version that was replaced after this time is still there.
    pub fn complete_from(self, now: Timestamp) -> Timestamp {
        let by_days = now - self.duration();
        self.raised.map_or(by_days, |Raise { at, former }| by_days.max(at.min(now - former)))
    }

    /// What takes its place when `days` become the setting.
    pub fn changed_to(self, days: i32, now: Timestamp) -> Self {
        let raise = Raise { at: now, former: now.duration_since(self.complete_from(now)) };
        Self { days, raised: if days > self.days { Some(raise) } else { self.raised } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raise_promises_only_the_versions_that_outlive_it() {
        let day = |number: i64| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number);
        let month = Retention::default().changed_to(30, day(100));
        assert_eq!(
            [100, 103, 107, 120, 140].map(|now| month.complete_from(day(now))),
            [93, 96, 100, 100, 110].map(day)
        );
        let year = month.changed_to(365, day(103));
        assert_eq!([103, 105, 200].map(|now| year.complete_from(day(now))), [96, 98, 103].map(day));
        assert_eq!(year.changed_to(1, day(104)).complete_from(day(104)), day(103));
    }
}
