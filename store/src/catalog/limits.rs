//! The limits that an operator sets on one site.

use allot_model::refuse;
use serde::{Deserialize, Serialize};

use crate::Result;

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
        let new = Self {
            requests_per_second: change.requests_per_second.unwrap_or(self.requests_per_second),
            visitor_writes_per_minute: change
                .visitor_writes_per_minute
                .unwrap_or(self.visitor_writes_per_minute),
            items: change.items.unwrap_or(self.items),
            bytes: change.bytes.unwrap_or(self.bytes),
        };
        for (name, limit, least) in [
            ("requestsPerSecond", new.requests_per_second, 1),
            ("visitorWritesPerMinute", new.visitor_writes_per_minute, 0),
            ("items", new.items, 0),
            ("bytes", new.bytes, 0),
        ] {
            if let Some(limit) = limit.filter(|limit| *limit < least) {
                refuse!(BadInput, "limits.{name} must be at least {least}, not {limit}.");
            }
        }
        Ok(new)
    }
}
