//! A metric's definition, as given and as shown.

use std::sync::Arc;

use allot_store::definitions::{self, MetricChange};
use async_graphql::{InputObject, MaybeUndefined, Object};

use crate::fixed::{Access, scalars::Decimal};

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

pub struct MetricDefinition(pub Arc<definitions::MetricDefinition>);

/// What a metric counts, and who may use it. One definition serves both databases.
#[Object]
impl MetricDefinition {
    /// What events and queries call it.
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// What its events can be filtered and broken down by.
    async fn segments(&self) -> &[String] {
        &self.0.segments
    }

    /// Sets of segments that can be filtered and broken down together.
    async fn combinations(&self) -> &[Vec<String>] {
        &self.0.combinations
    }

    /// The segments whose values also count their distinct users.
    async fn users_by(&self) -> &[String] {
        &self.0.users_by
    }

    /// Who may record events.
    async fn record(&self) -> Access {
        self.0.record.into()
    }

    /// Who may read its figures.
    async fn read(&self) -> Access {
        self.0.read.into()
    }

    /// The least value of an event.
    async fn min_value(&self) -> Option<Decimal> {
        self.0.min_value.clone().map(Decimal)
    }

    /// The greatest value of an event.
    async fn max_value(&self) -> Option<Decimal> {
        self.0.max_value.clone().map(Decimal)
    }

    /// How many months are kept before the current one. Null if all are.
    async fn keep_months(&self) -> Option<i32> {
        self.0.keep_months
    }
}
