//! The figures of a total, a bucket and a row.

use allot_store::Result;
use allot_store::metrics::{self, CountUsers, Spacing};
use async_graphql::{ComplexObject, Context, Enum, Interface, Lookahead, SimpleObject};
use derive_more::Deref;

use crate::fixed::charge;
use crate::fixed::scalars::{Count, DateTime, Decimal};

// The interface calls a method for each field. `Bucket` and `BreakdownRow` get those from `Total`, by `Deref`.
/// What is added up for a group of events.
#[expect(clippy::duplicated_attributes, reason = "two fields have one type")]
#[derive(Interface)]
#[graphql(
    field(name = "count", ty = "&Count", desc = "The events' counts, added up."),
    field(name = "sum", ty = "&Decimal", desc = "The events' values, added up exactly."),
    field(name = "avg", ty = "&Option<f64>", desc = "`sum` over the number of events that had a value."),
    field(name = "min", ty = "&Option<Decimal>", desc = "The least value."),
    field(name = "max", ty = "&Option<Decimal>", desc = "The greatest value."),
    field(
        name = "users",
        ty = "&Option<Count>",
        desc = "Distinct users, exactly. Null where they are not kept."
    )
)]
pub enum Measures {
    Total(Total),
    Bucket(Bucket),
    BreakdownRow(BreakdownRow),
}

/// The figures of a whole range.
#[derive(SimpleObject)]
pub struct Total {
    /// The events' counts, added up.
    count: Count,
    /// The events' values, added up exactly.
    sum: Decimal,
    /// `sum` over the number of events that had a value. Null if none had.
    avg: Option<f64>,
    /// The least value. Null if no event had one, or it is not known.
    min: Option<Decimal>,
    /// The greatest value, likewise.
    max: Option<Decimal>,
    /// Distinct users, exactly. Null by the hour, and under segments whose users were not kept throughout, by `usersBy` or
    /// `usersByCombination`.
    users: Option<Count>,
}

impl From<metrics::Measures> for Total {
    fn from(metrics::Measures { tally, lacks_extremes, users }: metrics::Measures) -> Self {
        let extremes = tally.values.filter(|_| !lacks_extremes);
        Self {
            count: Count(tally.count),
            sum: Decimal(tally.sum().into()),
            avg: tally.average(),
            min: extremes.map(|values| Decimal(values.min.into())),
            max: extremes.map(|values| Decimal(values.max.into())),
            users: users.map(Count),
        }
    }
}

/// Whether a selection of measures asks for users.
pub fn users(measures: Lookahead<'_>) -> CountUsers {
    if measures.field("users").exists() { CountUsers::Yes } else { CountUsers::No }
}

/// How long each bucket of a series is, in the site's zone.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Interval")]
pub enum Interval {
    /// Only for a whole metric, with no filter. A day has 23 or 25 when the clocks change.
    Hour,
    /// From midnight.
    Day,
    /// From Monday and numbered as in ISO 8601, unless a `weekStart` says otherwise.
    Week,
    /// A calendar month.
    Month,
    /// A calendar year.
    Year,
}

/// The first day of a week.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
pub enum Weekday {
    /// Such weeks are numbered as in ISO 8601.
    Monday,
    /// Such weeks are labelled by their first day.
    Saturday,
    /// Such weeks are labelled by their first day.
    Sunday,
}

pub fn spacing(interval: Interval, week_start: Weekday) -> Spacing {
    let week_start = match week_start {
        Weekday::Monday => jiff::civil::Weekday::Monday,
        Weekday::Saturday => jiff::civil::Weekday::Saturday,
        Weekday::Sunday => jiff::civil::Weekday::Sunday,
    };
    Spacing { interval: interval.into(), week_start }
}

/// One interval of a series. It counts only the days that are in the range.
#[derive(Deref, SimpleObject)]
pub struct Bucket {
    /// In the site's zone: 2026-03-29T03:00+02:00, 2026-03-29, 2026-W13 (ISO), 2026-03 or 2026.
    label: String,
    /// When the interval begins, which for the first bucket may be before the range does.
    start: DateTime,
    #[deref]
    #[graphql(flatten)]
    total: Total,
}

pub fn buckets(context: &Context<'_>, series: Vec<metrics::Bucket>) -> Result<Vec<Bucket>> {
    charge(context, series.len(), 0)?;
    let bucket = |metrics::Bucket { label, start, measures }| Bucket {
        label,
        start: DateTime(start),
        total: measures.into(),
    };
    Ok(series.into_iter().map(bucket).collect())
}

/// One value of a segment.
#[derive(Deref, SimpleObject)]
#[graphql(complex)]
pub struct BreakdownRow {
    /// As the events sent it.
    value: String,
    #[deref]
    #[graphql(flatten)]
    total: Total,
    #[graphql(skip)]
    row: Box<metrics::Row>,
}

#[ComplexObject]
impl BreakdownRow {
    /// The value's figures in every bucket of the range, empty ones included.
    async fn series(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "DAY or longer.", default_with = "Interval::Day")] interval: Interval,
        #[graphql(desc = "Where a WEEK begins.", default_with = "Weekday::Monday")] week_start: Weekday,
    ) -> Result<Vec<Bucket>> {
        buckets(context, self.row.series(spacing(interval, week_start), users(context.look_ahead())).await?)
    }
}

impl From<metrics::Row> for BreakdownRow {
    fn from(row: metrics::Row) -> Self {
        Self { value: row.value.clone(), total: row.measures.into(), row: row.into() }
    }
}
