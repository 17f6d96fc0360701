//! Counts distinct users. A user has the same split and part in every month, so parts add up.

use allot_model::{Days, Moment};
use foldhash::HashMap;
use itertools::Itertools;

use super::selection::MonthSlice;
use crate::metrics::layout::{Presence, Sheet, Split, Users, ValueHash};

/// A sheet of users over a range.
pub struct DistinctUsers<'a> {
    pages: &'a [MonthSlice],
    /// For each page, the days on which some users were not kept.
    gaps: Vec<Days>,
}

impl<'a> DistinctUsers<'a> {
    pub fn new(sheet: Sheet, pages: &'a [MonthSlice], totals: &[MonthSlice]) -> Self {
        let gaps = pages.iter().zip(totals).map(|(page, totals)| {
            let mut gaps = totals.days_missed_by(sheet);
            page.splits.iter().for_each(|(_, contents)| gaps |= contents.full.within(page.days));
            gaps
        });
        Self { gaps: gaps.collect(), pages }
    }

    pub fn is_whole(&self) -> bool {
        self.gaps.iter().all(|gaps| gaps.is_empty())
    }

    pub fn total(&self, value: ValueHash) -> Option<u64> {
        self.by_bucket(value, 1, |_| 0)[0]
    }

    /// A value's users in each of some consecutive buckets, or `None` for a bucket with a gap.
    pub fn by_bucket(
        &self,
        value: ValueHash,
        buckets: usize,
        holding: impl Fn(Moment) -> usize,
    ) -> Vec<Option<u64>> {
        let bucket_of_day = self.pages.iter().map(|&MonthSlice { month, days, .. }| {
            let mut table = [0; 32];
            days.iter().for_each(|day| table[usize::from(day)] = holding(Moment { month, day, hour: 0 }));
            table
        });
        let bucket_of_day = bucket_of_day.collect_vec();
        let mut counts = vec![0; buckets];
        let mut last = None;
        self.each_presence(Some(value), |page, presence| {
            for day in presence.days.iter() {
                let bucket = bucket_of_day[page][usize::from(day)];
                if last.replace((presence.user, bucket)) != Some((presence.user, bucket)) {
                    counts[bucket] += 1;
                }
            }
        });
        let mut counts = counts.into_iter().map(Some).collect_vec();
        for (gaps, table) in self.gaps.iter().zip(&bucket_of_day) {
            gaps.iter().for_each(|day| counts[table[usize::from(day)]] = None);
        }
        counts
    }

    pub fn by_value(&self) -> HashMap<ValueHash, u64> {
        let mut counts = HashMap::default();
        let mut last = None;
        self.each_presence(None, |_, presence| {
            if last.replace(presence.key()) != Some(presence.key()) {
                *counts.entry(presence.value).or_default() += 1;
            }
        });
        counts
    }

    /// Passes each presence within the range, with its page. Those of one value and user come together, in time order.
    fn each_presence(&self, value: Option<ValueHash>, mut see: impl FnMut(usize, Presence)) {
        for split in Split::all() {
            let months = self
                .pages
                .iter()
                .enumerate()
                .filter_map(|(index, page)| Some((index, page.days, &page.splits.get(split)?.users)));
            let months = months.collect_vec();
            for part in (0..Users::PARTS).filter(|_| !months.is_empty()) {
                let runs = months.iter().map(|&(page, days, users)| {
                    let presences = value.map_or(users.part(part), |value| users.of_value(part, value));
                    let asked =
                        presences.iter().map(move |all| Presence { days: all.days.within(days), ..*all });
                    asked.filter(|presence| !presence.days.is_empty()).map(move |presence| (page, presence))
                });
                match runs.exactly_one() {
                    Ok(run) => run.for_each(|(page, presence)| see(page, presence)),
                    Err(runs) => runs
                        .kmerge_by(|a, b| (a.1.key(), a.0) < (b.1.key(), b.0))
                        .for_each(|(page, presence)| see(page, presence)),
                }
            }
        }
    }
}
