//! What `recordEvents` takes and returns.

use allot_store::metrics::{NewEvent, Recorded};
use async_graphql::{ID, InputObject, SimpleObject};

use super::Segments;
use crate::fixed::{
    Rejection,
    scalars::{DateTime, Decimal},
};

/// Something that happened, to be counted.
#[derive(InputObject)]
pub struct EventInput {
    /// An admin's event adds an unknown metric or segment to the definitions; anyone else's is rejected.
    metric: String,
    /// An event whose id the metric has received in the last 7 days is a duplicate, and is not counted.
    id: Option<ID>,
    /// Now when left out.
    at: Option<DateTime>,
    /// Whom to count as a distinct user. Stored only as a hash keyed by the site.
    user: Option<String>,
    /// 1 or more; above 1 from admins only.
    #[graphql(default = 1)]
    count: i32,
    /// One observation, whatever `count` is: `avg` is `sum` over the number of events that had a value.
    value: Option<Decimal>,
    /// What the event can be filtered and broken down by.
    segments: Option<Segments>,
}

impl From<EventInput> for NewEvent {
    fn from(event: EventInput) -> Self {
        Self {
            metric: event.metric,
            id: event.id.map(|id| id.0),
            at: event.at.map(|at| at.0),
            user: event.user,
            count: event.count,
            value: event.value.map(|value| value.0),
            segments: event.segments.map_or_else(Vec::new, |segments| segments.0),
        }
    }
}

/// What became of a call's events.
#[derive(SimpleObject)]
pub struct RecordResult {
    /// How many were counted.
    recorded: usize,
    /// How many had been counted before, by their `id` or the `batchId`.
    duplicates: usize,
    /// The events that were refused, and why.
    rejected: Vec<Rejection>,
}

impl From<Recorded> for RecordResult {
    fn from(Recorded { recorded, duplicates, rejected }: Recorded) -> Self {
        Self { recorded, duplicates, rejected: rejected.into_iter().map(Into::into).collect() }
    }
}
