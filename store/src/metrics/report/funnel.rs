//! How many users took some steps in order.

use std::sync::Arc;

use allot_model::{DayRange, natural, refuse};
use futures::future::try_join_all;
use itertools::Itertools;

use super::users::{DistinctUsers, by_user, parts, take_user};
use super::{Question, Report, Source};
use crate::Result;

/// The users of each step, or `None` from the first step on whose users are not all known. The steps share a range.
pub async fn funnel(
    source: Arc<dyn Source>,
    steps: Vec<Question>,
    within_days: i32,
) -> Result<Vec<Option<u64>>> {
    if !(2..=8).contains(&steps.len()) {
        refuse!(BadInput, "A funnel has 2 to 8 steps, not {}.", steps.len());
    }
    natural("withinDays", within_days.into())?;
    let reports =
        try_join_all(steps.into_iter().map(|step| Report::open_existing(source.clone(), step))).await?;
    let users = try_join_all(reports.iter().map(Report::kept_users)).await?;
    let known = users.into_iter().map_while(|users| users.filter(DistinctUsers::is_whole)).collect_vec();
    let (range, bytes) = (reports[0].range, known.iter().map(DistinctUsers::memory).sum());
    let counts = source.snapshot().compute(bytes, move || count(&known, range, within_days)).await?;
    Ok((0..reports.len()).map(|step| counts.get(step).copied()).collect())
}

fn count(steps: &[DistinctUsers], range: DayRange, within_days: i32) -> Vec<u64> {
    let tables =
        steps.iter().map(|it| it.day_table(|at| range.days_until(at.month.date(at.day)))).collect_vec();
    let (mut counts, mut seen) = (vec![0; steps.len()], vec![Vec::new(); steps.len()]);
    // Each day on which the user reached the step, with the latest first day of any way there. That leaves the most time.
    let (mut reached, mut next) = (Vec::new(), Vec::new());
    for part in parts() {
        steps.iter().zip(&mut seen).for_each(|(step, seen)| step.read(part, seen));
        let mut unread = seen.iter().map(Vec::as_slice).collect_vec();
        for user in seen.first().into_iter().flat_map(|seen| by_user(seen)) {
            reached.clear();
            reached.extend(tables[0].of(user).map(|day| (day, day)));
            counts[0] += 1;
            for step in 1..steps.len() {
                let (mut earlier, mut began) = (reached.iter().peekable(), None);
                next.clear();
                for day in tables[step].of(take_user(&mut unread[step], user[0].key)) {
                    while let Some((_, first)) = earlier.next_if(|(at, _)| *at <= day) {
                        began = Some(*first);
                    }
                    next.extend(began.filter(|first| day - first <= within_days).map(|first| (day, first)));
                }
                if next.is_empty() {
                    break;
                }
                counts[step] += 1;
                std::mem::swap(&mut reached, &mut next);
            }
        }
    }
    counts
}
