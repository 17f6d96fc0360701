//! A total or a row, bucket by bucket.

use allot_model::{Interval, Moment, refuse};
use jiff::Timestamp;

use super::breakdown::Row;
use super::periods::{Period, Periods, Spacing};
use super::selection::Selection;
use super::sheets::{MonthSlice, Sheets};
use super::users::DistinctUsers;
use super::{CountUsers, Measures, Report};
use crate::Result;
use crate::metrics::layout::Sheet;
use crate::metrics::tally::Tally;

#[derive(Debug)]
pub struct Bucket {
    pub label: String,
    pub start: Timestamp,
    pub measures: Measures,
}

impl Report {
    pub async fn series(&self, spacing: Spacing, users: CountUsers) -> Result<Vec<Bucket>> {
        if self.filter.is_empty() && (spacing.interval == Interval::Hour || self.last_hour.is_some()) {
            let (mut periods, report) = (self.periods(spacing)?, self.clone());
            self.last_hour.into_iter().for_each(|last| periods.0.truncate(periods.holding(last) + 1));
            let by_hours = move |sheets: &Sheets| {
                let mut measures = vec![Measures::default(); periods.0.len()];
                report
                    .hours(sheets)
                    .for_each(|(moment, tally)| measures[periods.holding(moment)].tally += tally);
                buckets(periods, measures)
            };
            return self.compute(self.load([Sheet::TOTALS]).await?, by_hours).await;
        }
        let periods = self.days_or_longer(spacing)?;
        self.with_figures(users, |selection, users| fill(periods, selection, users.as_ref())).await
    }

    /// The tallies of the range's hours, up to the last one that counts.
    pub(super) fn hours<'a>(&self, sheets: &'a Sheets) -> impl Iterator<Item = (Moment, Tally)> + use<'a> {
        let last = self.last_hour.map(|last| (last.ordinal(), last.hour));
        let hours = sheets.of(Sheet::TOTALS).iter().flat_map(MonthSlice::hours);
        hours.filter(move |(moment, _)| last.is_none_or(|last| (moment.ordinal(), moment.hour) <= last))
    }

    pub(super) fn periods(&self, spacing: Spacing) -> Result<Periods> {
        let snapshot = self.source.snapshot();
        let zone = &snapshot.handle().site().zone;
        let periods = Periods::covering(self.range, spacing, zone, snapshot.buckets.left())?;
        snapshot.buckets.spend(periods.0.len())?;
        Ok(periods)
    }

    fn days_or_longer(&self, spacing: Spacing) -> Result<Periods> {
        if spacing.interval == Interval::Hour {
            refuse!(
                BadInput,
                "Hours are kept for a whole metric, not for a segment's values. Use DAY or a longer interval."
            );
        }
        self.periods(spacing)
    }
}

impl Row {
    /// It has users only if the breakdown was asked for them.
    pub async fn series(&self, spacing: Spacing, users: CountUsers) -> Result<Vec<Bucket>> {
        let (periods, selection) = (self.report.days_or_longer(spacing)?, self.selection.clone());
        let users = self.users.clone().filter(|_| users == CountUsers::Yes);
        self.report
            .source
            .snapshot()
            .compute(self.bytes, move || fill(periods, &selection, users.as_ref()))
            .await
    }
}

fn fill(periods: Periods, selection: &Selection, users: Option<&DistinctUsers>) -> Vec<Bucket> {
    let mut measures = vec![Measures::default(); periods.0.len()];
    selection.add_to(&mut measures, |moment| periods.holding(moment));
    let users =
        users.into_iter().flat_map(|users| users.by_bucket(periods.0.len(), |at| periods.holding(at)));
    measures.iter_mut().zip(users).for_each(|(measures, users)| measures.users = users);
    buckets(periods, measures)
}

fn buckets(periods: Periods, measures: Vec<Measures>) -> Vec<Bucket> {
    let bucket = |(Period { label, start, .. }, measures)| Bucket { label, start, measures };
    periods.0.into_iter().zip(measures).map(bucket).collect()
}
