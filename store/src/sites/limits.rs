//! The limits that an operator sets on one site.

use serde::{Deserialize, Serialize};

use crate::{Result, refuse};

/// Where a limit is `None`, the server's default holds.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SiteLimits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_per_second: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visitor_writes_per_minute: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<i64>,
}

/// `None` leaves a limit as it is, and `Some(None)` returns it to the server's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteLimitsChange {
    pub requests_per_second: Option<Option<i64>>,
    pub visitor_writes_per_minute: Option<Option<i64>>,
    pub items: Option<Option<i64>>,
    pub bytes: Option<Option<i64>>,
}

impl SiteLimits {
    pub(crate) fn changed(self, change: SiteLimitsChange) -> Result<Self> {
        let at_least = |least: i64, name: &str, new: Option<Option<i64>>, old| match new.unwrap_or(old) {
            Some(limit) if limit < least => {
                refuse!(BadInput, "limits.{name} must be at least {least}, not {limit}.")
            }
            limit => Result::<_>::Ok(limit),
        };
        Ok(Self {
            requests_per_second: at_least(
                1,
                "requestsPerSecond",
                change.requests_per_second,
                self.requests_per_second,
            )?,
            visitor_writes_per_minute: at_least(
                0,
                "visitorWritesPerMinute",
                change.visitor_writes_per_minute,
                self.visitor_writes_per_minute,
            )?,
            items: at_least(0, "items", change.items, self.items)?,
            bytes: at_least(0, "bytes", change.bytes, self.bytes)?,
        })
    }
}
