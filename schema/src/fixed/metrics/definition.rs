//! A metric's definition, as given and as shown.

use std::sync::Arc;

use allot_model::MetricChange;
use async_graphql::{InputObject, MaybeUndefined, SimpleObject};

use crate::{fixed::Access, fixed::scalars::Decimal};

/// A new metric, or changes to one.
#[derive(InputObject)]
pub struct MetricInput {
    /// Any text.
    name: String,
    /// What its events can be filtered and broken down by.
    segments: MaybeUndefined<Vec<String>>,
    /// Sets of segments that can be filtered and broken down together.
    combinations: MaybeUndefined<Vec<Vec<String>>>,
    /// The segments whose values also count their distinct users.
    users_by: MaybeUndefined<Vec<String>>,
    /// The combinations count distinct users too, so that `users` is known under any filter and breakdown that they serve.
    users_by_combination: MaybeUndefined<bool>,
    /// Who may record events. ADMIN in a new metric.
    record: MaybeUndefined<Access>,
    /// Who may read its figures. ADMIN in a new metric.
    read: MaybeUndefined<Access>,
    /// The least value of an event. Only admins can send a value to a metric that lacks this or `maxValue`.
    min_value: MaybeUndefined<Decimal>,
    /// The greatest value of an event.
    max_value: MaybeUndefined<Decimal>,
    /// How many months are kept before the current one. Null keeps them all.
    keep_months: MaybeUndefined<i32>,
}

impl From<MetricInput> for MetricChange {
    fn from(input: MetricInput) -> Self {
        Self {
            name: input.name,
            segments: change(input.segments),
            combinations: change(input.combinations),
            users_by: change(input.users_by),
            users_by_combination: change(input.users_by_combination),
            record: change(input.record.map_value(Into::into)),
            read: change(input.read.map_value(Into::into)),
            min_value: change(input.min_value.map_value(|bound| Some(bound.0))),
            max_value: change(input.max_value.map_value(|bound| Some(bound.0))),
            keep_months: change(input.keep_months.map_value(Some)),
        }
    }
}

/// Null is a change to the default.
fn change<T: Default>(given: MaybeUndefined<T>) -> Option<T> {
    Option::<Option<T>>::from(given).map(Option::unwrap_or_default)
}

/// What a metric counts, and who may use it. One definition serves both databases.
#[derive(SimpleObject)]
pub struct MetricDefinition {
    /// What events and queries call it.
    name: String,
    /// What its events can be filtered and broken down by.
    segments: Vec<String>,
    /// Sets of segments that can be filtered and broken down together.
    combinations: Vec<Vec<String>>,
    /// The segments whose values also count their distinct users.
    users_by: Vec<String>,
    /// Whether the combinations count distinct users too.
    users_by_combination: bool,
    /// Who may record events.
    record: Access,
    /// Who may read its figures.
    read: Access,
    /// The least value of an event.
    min_value: Option<Decimal>,
    /// The greatest value of an event.
    max_value: Option<Decimal>,
    /// How many months are kept before the current one. Null if all are.
    keep_months: Option<i32>,
    /// Whether only the sandbox has it.
    draft: bool,
    /// Whether `trackTraffic` defined it. Only `/collect` writes such a metric.
    traffic: bool,
}

impl From<Arc<allot_model::MetricDefinition>> for MetricDefinition {
    fn from(metric: Arc<allot_model::MetricDefinition>) -> Self {
        Self {
            name: metric.name.clone(),
            segments: metric.segments.clone(),
            combinations: metric.combinations.clone(),
            users_by: metric.users_by.clone(),
            users_by_combination: metric.users_by_combination,
            record: metric.record.into(),
            read: metric.read.into(),
            min_value: metric.min_value.clone().map(Decimal),
            max_value: metric.max_value.clone().map(Decimal),
            keep_months: metric.keep_months,
            draft: metric.draft,
            traffic: metric.traffic.is_some(),
        }
    }
}
