//! Funnels and retention, which follow users from day to day.

use allot_model::SegmentFilter;
use allot_store::Result;
use allot_store::metrics::{self, Question};
use async_graphql::{Context, InputObject, Object, SimpleObject};

use super::measures::{Interval, Weekday, spacing};
use super::segments::SegmentCondition;
use super::source;
use crate::fixed::charge;
use crate::fixed::scalars::{Count, Date};

#[derive(Default)]
pub struct JourneyQuery;

#[Object]
impl JourneyQuery {
    /// For each step, the users who did it and all before it, in order and in the range. Order is by day: steps on one day
    /// count as in order.
    async fn funnel(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "2 to 8 of them.")] steps: Vec<StepInput>,
        #[graphql(desc = "The first day. Left out, the range is 30 days long.")] from: Option<Date>,
        #[graphql(desc = "The last day, included. Today when left out.")] to: Option<Date>,
        #[graphql(desc = "Instead of `from` and `to`: this many days, ending today.")] last_days: Option<i32>,
        #[graphql(
            desc = "A step counts up to this many days after some day with the first step.",
            default = 14
        )]
        within_days: i32,
    ) -> Option<Result<Vec<FunnelStep>>> {
        let steps = steps.into_iter().map(|step| step.over(&from, &to, last_days)).collect();
        let users = metrics::funnel(source(context), steps, within_days).await;
        Some(
            users
                .map(|users| users.into_iter().map(|users| FunnelStep { users: users.map(Count) }).collect()),
        )
    }

    /// Users by the period of their first `start` in the range, and how many of them came back in each later one.
    #[expect(clippy::too_many_arguments, reason = "they are the field's")]
    async fn retention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What puts a user into a cohort.")] start: StepInput,
        #[graphql(desc = "What counts as coming back. It is `start` unless given.")] returning: Option<
            StepInput,
        >,
        #[graphql(desc = "DAY or longer.", default_with = "Interval::Week")] interval: Interval,
        #[graphql(desc = "Where a WEEK begins.", default_with = "Weekday::Monday")] week_start: Weekday,
        #[graphql(desc = "The first day. Left out, the range is 30 days long.")] from: Option<Date>,
        #[graphql(desc = "The last day, included. Today when left out.")] to: Option<Date>,
        #[graphql(desc = "Instead of `from` and `to`: this many days, ending today.")] last_days: Option<i32>,
    ) -> Option<Result<Vec<Cohort>>> {
        let question = |step: StepInput| step.over(&from, &to, last_days);
        let (start, returning) = (question(start), returning.map(question));
        let cohorts =
            metrics::retention(source(context), start, returning, spacing(interval, week_start)).await;
        Some(cohorts.and_then(|cohorts| {
            charge(context, cohorts.iter().map(|cohort| 1 + cohort.returned.len()).sum(), 0)?;
            Ok(cohorts.into_iter().map(Into::into).collect())
        }))
    }
}

/// The users of a metric, under a filter for which it keeps users.
#[derive(InputObject)]
struct StepInput {
    /// The metric's name.
    metric: String,
    /// All of these must hold.
    filter: Option<Vec<SegmentCondition>>,
}

impl StepInput {
    fn over(self, from: &Option<Date>, to: &Option<Date>, last_days: Option<i32>) -> Question {
        let [from, to] = [from, to].map(|date| date.as_ref().map(|date| date.0));
        let filter = SegmentFilter::new(self.filter.into_iter().flatten().map(Into::into));
        Question { metric: self.metric, from, to, last_days, filter }
    }
}

/// One step of a funnel.
#[derive(SimpleObject)]
struct FunnelStep {
    /// Those who got this far. Null if the users of this step or an earlier one are not known.
    users: Option<Count>,
}

/// The users who started in one period.
#[derive(SimpleObject)]
struct Cohort {
    /// As a series labels the period.
    label: String,
    /// Null if they are not known.
    users: Option<Count>,
    /// How many of them came back in each later period, as far as the range goes.
    returned: Vec<Option<Count>>,
}

impl From<metrics::Cohort> for Cohort {
    fn from(metrics::Cohort { label, users, returned }: metrics::Cohort) -> Self {
        Self {
            label,
            users: users.map(Count),
            returned: returned.into_iter().map(|it| it.map(Count)).collect(),
        }
    }
}
