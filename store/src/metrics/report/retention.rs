//! How many users came back, by the period in which they started.

use std::sync::Arc;

use allot_model::{Interval, refuse};
use futures::future::{OptionFuture, try_join};
use itertools::Itertools;

use super::periods::{Periods, Spacing};
use super::users::{DistinctUsers, by_user, parts, take_user};
use super::{Question, Report, Source};
use crate::Result;

/// A figure that is not known is `None`.
pub struct Cohort {
    pub label: String,
    pub users: Option<u64>,
    /// For each later period.
    pub returned: Vec<Option<u64>>,
}

pub async fn retention(
    source: Arc<dyn Source>,
    start: Question,
    returning: Option<Question>,
    spacing: Spacing,
) -> Result<Vec<Cohort>> {
    if spacing.interval == Interval::Hour {
        refuse!(BadInput, "Users are kept by the day. Use DAY or a longer interval.");
    }
    let returning = OptionFuture::from(returning.map(|it| Report::open_existing(source.clone(), it)));
    let (start, returning) =
        try_join(Report::open_existing(source.clone(), start), async { returning.await.transpose() }).await?;
    let periods = start.periods(spacing)?;
    source.snapshot().buckets.spend(periods.0.len() * (periods.0.len() - 1) / 2)?;
    let (start, returning) =
        try_join(start.kept_users(), returning.as_ref().unwrap_or(&start).kept_users()).await?;
    let bytes = start.iter().chain(&returning).map(DistinctUsers::memory).sum();
    source.snapshot().compute(bytes, move || cohorts(periods, start, returning)).await
}

fn cohorts(periods: Periods, start: Option<DistinctUsers>, returning: Option<DistinctUsers>) -> Vec<Cohort> {
    let count = periods.0.len();
    let [start, returning] =
        [&start, &returning].map(|it| it.as_ref().map(|it| (it, it.day_table(|at| periods.holding(at)))));
    // For each cohort, its users in its own period and in each later one.
    let mut counts = (0..count).map(|cohort| vec![0; count - cohort]).collect_vec();
    let (mut starters, mut returners) = (Vec::new(), Vec::new());
    for ((start, first_period), part) in start.iter().flat_map(|start| parts().map(move |part| (start, part)))
    {
        start.read(part, &mut starters);
        returning.iter().for_each(|(returning, _)| returning.read(part, &mut returners));
        let mut unread = returners.as_slice();
        for user in by_user(&starters) {
            let Some(cohort) = first_period.of(user).next() else { continue };
            let months = take_user(&mut unread, user[0].key);
            let later =
                returning.iter().flat_map(|(_, table)| table.of(months)).filter(|period| *period > cohort);
            [cohort].into_iter().chain(later.dedup()).for_each(|period| counts[cohort][period - cohort] += 1);
        }
    }

    // Someone who was missed at their start may pass for new in any later period.
    let known_cohorts = start.as_ref().map_or(0, |(users, table)| users.gaps(table).next().unwrap_or(count));
    let mut is_known = vec![returning.is_some(); count];
    returning.iter().flat_map(|(users, table)| users.gaps(table)).for_each(|period| is_known[period] = false);
    let cohort = |(at, counts): (usize, Vec<u64>)| Cohort {
        label: periods.0[at].label.clone(),
        users: (at < known_cohorts).then_some(counts[0]),
        returned: (1..counts.len())
            .map(|n| (at < known_cohorts && is_known[at + n]).then_some(counts[n]))
            .collect(),
    };
    counts.into_iter().enumerate().map(cohort).collect()
}
