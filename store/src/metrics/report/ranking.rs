//! Finds a breakdown's largest rows without building the others.

use std::{cmp::Reverse, collections::BinaryHeap};

use allot_model::Days;
use foldhash::HashMap;
use itertools::Itertools;

use super::{selection::MonthSlice, view::SegmentView};
use crate::metrics::layout::{Contents, Split, ValueHash, ValueIndex};

/// What rows are ordered by.
pub enum Score {
    Count,
    Sum,
    Users(HashMap<ValueHash, u64>),
}

impl Score {
    /// The score of a value whose days add up to `total`. Distinct users do not add up.
    fn of(&self, total: i128, value: impl FnOnce() -> ValueHash) -> i128 {
        match self {
            Self::Count | Self::Sum => total,
            Self::Users(users) => users.get(&value()).map_or(0, |users| (*users).into()),
        }
    }
}

/// The best of the rows that it was offered.
pub struct Ranking<'a> {
    places: usize,
    /// The worst is on top.
    best: BinaryHeap<(Reverse<i128>, &'a str)>,
    pub distinct: u64,
}

impl<'a> Ranking<'a> {
    pub fn new(pages: &'a [MonthSlice], view: &SegmentView, score: &Score, places: usize) -> Self {
        let mut ranking = Self { places, best: BinaryHeap::new(), distinct: 0 };
        match view.is_plain() {
            true => ranking.offer_values(pages, score),
            false => ranking.offer_gathered(pages, view, score),
        }
        ranking
    }

    /// Largest first, and ties in byte order.
    pub fn leaders(&self) -> Vec<&'a str> {
        self.best.iter().sorted_unstable().map(|(_, row)| *row).collect()
    }

    /// A value has the same split and hash in every month, so its name is read only if it may lead.
    fn offer_values(&mut self, pages: &'a [MonthSlice], score: &Score) {
        let mut totals = ValueTotals::default();
        let mut earlier = HashMap::<ValueHash, (i128, &Contents, ValueIndex)>::default();
        for split in Split::all() {
            let mut months = pages.iter().filter_map(|page| Some((page.splits.get(split)?, page.days)));
            let Some((last, last_days)) = months.next_back() else { continue };
            for (contents, days) in months {
                for (value_index, value, total) in totals.add_up(contents, days, score) {
                    earlier.entry(value).or_insert((0, contents, value_index)).0 += total;
                }
            }
            for (value_index, value, total) in totals.add_up(last, last_days, score) {
                let total = total + earlier.remove(&value).map_or(0, |(total, ..)| total);
                self.offer(score.of(total, || value), || last.names.get(value_index));
            }
            for (value, (total, contents, value_index)) in earlier.drain() {
                self.offer(score.of(total, || value), || contents.names.get(value_index));
            }
        }
    }

    /// Adds up, for each row, the values that the view puts in it. They may lie in any split.
    fn offer_gathered(&mut self, pages: &'a [MonthSlice], view: &SegmentView, score: &Score) {
        let mut totals = ValueTotals::default();
        let mut rows = HashMap::<&str, i128>::default();
        for page in pages {
            for (_, contents) in page.splits.iter() {
                for (value_index, _, total) in totals.add_up(contents, page.days, score) {
                    if let Some(row) = view.row_of(contents.names.get(value_index)) {
                        *rows.entry(row).or_default() += total;
                    }
                }
            }
        }
        for (row, total) in rows {
            self.offer(score.of(total, || ValueHash::of(row)), || row);
        }
    }

    fn offer(&mut self, score: i128, row: impl FnOnce() -> &'a str) {
        self.distinct += 1;
        if self.best.len() < self.places {
            self.best.push((Reverse(score), row()));
        } else if let Some(mut worst) = self.best.peek_mut()
            && Reverse(score) <= worst.0
            && let offered = (Reverse(score), row())
            && offered < *worst
        {
            *worst = offered;
        }
    }
}

/// One split's totals by slot. The buffers serve every split in turn.
#[derive(Default)]
struct ValueTotals {
    counts: Vec<u64>,
    sums: Vec<i128>,
}

impl ValueTotals {
    /// The values that had events on those days, each with its sum if that is the score, or else its count.
    fn add_up(
        &mut self,
        contents: &Contents,
        days: Days,
        score: &Score,
    ) -> impl Iterator<Item = (ValueIndex, ValueHash, i128)> {
        let (values, Self { counts, sums }) = (contents.counters.hashes(), self);
        counts.clear();
        counts.resize(values.len(), 0);
        for (_, tallies) in contents.counters.days(days) {
            tallies.counts().for_each(|(value_index, count)| counts[usize::from(value_index)] += count);
        }
        sums.clear();
        if let Score::Sum = score {
            sums.resize(values.len(), 0);
            for (_, tallies) in contents.counters.days(days) {
                tallies
                    .tallies()
                    .for_each(|(value_index, tally)| sums[usize::from(value_index)] += tally.sum().0);
            }
        }
        let seen = values.iter().zip(counts).enumerate().filter(|(_, (_, count))| **count > 0);
        seen.map(|(at, (value, count))| {
            (at as ValueIndex, *value, sums.get(at).copied().unwrap_or((*count).into()))
        })
    }
}
