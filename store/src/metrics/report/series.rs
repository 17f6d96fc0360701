//! A total or a row, bucket by bucket.

use std::sync::Arc;

use allot_model::{Interval, Moment, refuse};
use jiff::Timestamp;

use super::breakdown::Row;
use super::periods::{Period, Periods};
use super::selection::{MonthSlice, Selection};
use super::view::SegmentView;
use super::{CountUsers, Measures, Report, Sheets};
use crate::Result;
use crate::metrics::layout::{Sheet, ValueHash};
use crate::metrics::tally::Tally;

#[derive(Debug)]
pub struct Bucket {
    pub label: String,
    pub start: Timestamp,
    pub measures: Measures,
}

impl Report {
    pub async fn series(&self, interval: Interval, users: CountUsers) -> Result<Vec<Bucket>> {
        if interval == Interval::Hour && self.conditions.is_empty() {
            let periods = self.periods(interval)?;
            let hours = |sheets: &Sheets| {
                fill(periods, sheets.pages(Sheet::TOTALS).iter().flat_map(MonthSlice::hours), None)
            };
            return self.compute(self.load([Sheet::TOTALS]).await?, hours).await;
        }
        let view = self.view.clone();
        let value = view.only().map(|(_, value)| value);
        let select = move |sheets: &Sheets| Selection::matching(sheets.pages(view.counters()), &view);
        self.by_day_or_longer(self.view.clone(), value, select, interval, users).await
    }

    async fn by_day_or_longer(
        &self,
        view: Arc<SegmentView>,
        value: Option<ValueHash>,
        select: impl FnOnce(&Sheets) -> Selection + Send + 'static,
        interval: Interval,
        users: CountUsers,
    ) -> Result<Vec<Bucket>> {
        if interval == Interval::Hour {
            refuse!(
                BadInput,
                "Hours are kept for a whole metric, not for a segment's values. Use DAY or a longer interval."
            );
        }
        let periods = self.periods(interval)?;
        self.compute(self.load(view.sheets(users)).await?, move |sheets| {
            let distinct_users = sheets.distinct_users(&view).zip(value);
            let users = distinct_users
                .map(|(all, value)| all.by_bucket(value, periods.0.len(), |at| periods.holding(at)));
            fill(periods, select(sheets).days(), users)
        })
        .await
    }

    fn periods(&self, interval: Interval) -> Result<Periods> {
        let snapshot = self.source.snapshot();
        let zone = &snapshot.handle().site().zone;
        let periods = Periods::covering(self.range, interval, zone, snapshot.buckets.left())?;
        snapshot.buckets.spend(periods.0.len())?;
        Ok(periods)
    }
}

impl Row {
    pub async fn series(&self, interval: Interval, users: CountUsers) -> Result<Vec<Bucket>> {
        let (value, selection) = (Some(ValueHash::of(&self.value)), self.selection.clone());
        self.report.by_day_or_longer(self.view.clone(), value, |_| selection, interval, users).await
    }
}

fn fill(
    periods: Periods,
    tallies: impl Iterator<Item = (Moment, Tally)>,
    users: Option<Vec<Option<u64>>>,
) -> Vec<Bucket> {
    let mut totals = vec![Tally::default(); periods.0.len()];
    tallies.for_each(|(moment, tally)| totals[periods.holding(moment)] += tally);
    let mut users = users.into_iter().flatten();
    let bucket = |(Period { label, start, .. }, tally)| Bucket {
        label,
        start,
        measures: Measures { tally, users: users.next().flatten() },
    };
    periods.0.into_iter().zip(totals).map(bucket).collect()
}
