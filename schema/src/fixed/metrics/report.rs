//! A metric over a range of days.

use allot_store::Result;
use allot_store::metrics::{self, BreakdownQuestion, CountUsers, Report};
use async_graphql::{Context, Enum, Object, SimpleObject};

use super::measures::{BreakdownRow, Bucket, Interval, Total, Weekday, buckets, spacing, users};
use crate::fixed::charge;
use crate::fixed::scalars::{Count, Date, Decimal};

pub struct Metric(pub Report);

/// A metric over whole days. All figures in one answer are as of one instant.
#[Object]
impl Metric {
    /// The metric's name.
    async fn name(&self) -> &str {
        self.0.name()
    }

    /// The first day.
    async fn from(&self) -> Date {
        Date(self.0.range().from)
    }

    /// The last day, included.
    async fn to(&self) -> Date {
        Date(self.0.range().to)
    }

    /// False if the filter may miss events: its segments were not kept for all of them, or a value went unnamed.
    async fn complete(&self) -> Result<bool> {
        self.0.is_complete().await
    }

    /// The figures of the whole range.
    async fn total(&self, context: &Context<'_>) -> Result<Total> {
        self.0.total(users(context.look_ahead())).await.map(Into::into)
    }

    /// Every bucket of the range, empty ones included.
    async fn series(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "HOUR is for a metric with no filter.", default_with = "Interval::Day")]
        interval: Interval,
        #[graphql(desc = "Where a WEEK begins.", default_with = "Weekday::Monday")] week_start: Weekday,
    ) -> Result<Vec<Bucket>> {
        buckets(context, self.0.series(spacing(interval, week_start), users(context.look_ahead())).await?)
    }

    /// A segment's values, largest first; ties in the values' byte order.
    async fn breakdown(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Under a filter on other segments, it must be in a combination with them.")]
        segment: String,
        #[graphql(desc = "How many rows.", default = 10)] first: i32,
        #[graphql(desc = "How many larger rows to pass over.", default = 0)] offset: i32,
        #[graphql(desc = "What makes a row large.", default_with = "BreakdownOrder::Count")]
        order_by: BreakdownOrder,
    ) -> Option<Result<Breakdown>> {
        let rows = context.look_ahead().field("rows");
        let users =
            if users(rows.field("series")) == CountUsers::Yes { CountUsers::Yes } else { users(rows) };
        let question = BreakdownQuestion { segment, first, offset, order: order_by.into(), users };
        Some(self.0.breakdown(question).await.and_then(|breakdown| {
            charge(context, breakdown.rows.len(), breakdown.rows.iter().map(|row| row.value.len()).sum())?;
            Ok(breakdown.into())
        }))
    }

    /// An earlier range to compare with.
    async fn previous(
        &self,
        #[graphql(desc = "How far back it lies.", default_with = "Shift::Days")] by: Shift,
        #[graphql(
            desc = "If the range ends today, the earlier one ends with the hour that it is now. Like the HOUR series, it \
                    then takes no filter and has no users.",
            default
        )]
        so_far: bool,
    ) -> Result<Metric> {
        self.0.previous(by.into(), so_far).map(Metric)
    }
}

/// How far back a range is moved, to compare it with.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Shift")]
enum Shift {
    /// As many days, ending the day before `from`.
    Days,
    /// The same dates a month earlier, and whole months for whole months.
    Month,
    /// The same dates a year earlier, and whole months for whole months.
    Year,
}

/// What a breakdown's rows are ordered by.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "metrics::BreakdownOrder")]
enum BreakdownOrder {
    /// Their `count`.
    Count,
    /// Their `sum`.
    Sum,
    /// Their `users`. Those must be known throughout the range.
    Users,
}

/// Some of a segment's values, and the rest of the total.
#[derive(SimpleObject)]
struct Breakdown {
    /// The values asked for, largest first.
    rows: Vec<BreakdownRow>,
    /// How many different values the range holds.
    distinct: Count,
    /// False if `rows` and `distinct` may miss events, for the same reasons as a metric's.
    complete: bool,
    /// The total less `rows`: other values, and events without the segment.
    other: Remainder,
}

/// The events that are in no row.
#[derive(SimpleObject)]
struct Remainder {
    /// Their counts, added up.
    count: Count,
    /// Their values, added up exactly.
    sum: Decimal,
}

impl From<metrics::Breakdown> for Breakdown {
    fn from(breakdown: metrics::Breakdown) -> Self {
        Self {
            rows: breakdown.rows.into_iter().map(Into::into).collect(),
            distinct: Count(breakdown.distinct),
            complete: breakdown.complete,
            other: Remainder {
                count: Count(breakdown.other_count),
                sum: Decimal(breakdown.other_sum.into()),
            },
        }
    }
}
