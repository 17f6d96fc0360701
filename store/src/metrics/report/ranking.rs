//! Finds a breakdown's largest rows without building the others.

use std::{cmp::Reverse, collections::BinaryHeap};

use allot_model::Days;
use foldhash::HashMap;
use itertools::Itertools;

use super::sheets::MonthSlice;
use crate::metrics::layout::{Contents, Split, ValueHash, ValueIndex};
use crate::metrics::tally::Tally;

/// What rows are ordered by.
pub enum Score<'a> {
    Count,
    Sum,
    /// By row.
    Users(HashMap<&'a str, u64>),
}

impl Score<'_> {
    /// What a tally adds to its row's total.
    pub fn worth(&self, tally: &Tally) -> i128 {
        if let Self::Sum = self { tally.sum().0 } else { tally.count.into() }
    }

    /// The score of a row whose days add up to `total`. Distinct users do not add up.
    fn of<'r>(&self, total: i128, row: impl FnOnce() -> &'r str) -> i128 {
        match self {
            Self::Count | Self::Sum => total,
            Self::Users(users) => users.get(row()).map_or(0, |users| (*users).into()),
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
    pub fn new(places: usize) -> Self {
        Self { places, best: BinaryHeap::new(), distinct: 0 }
    }

    /// Largest first, and ties in byte order.
    pub fn leaders(&self) -> Vec<&'a str> {
        self.best.iter().sorted_unstable().map(|(_, row)| *row).collect()
    }

    /// Offers each value of a sheet. It has the same split and hash in every month, so its name is read only if it may
    /// lead.
    pub fn offer_values(&mut self, pages: &'a [MonthSlice], score: &Score) {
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
                self.offer(score, total, || last.names.get(value_index));
            }
            for (_, (total, contents, value_index)) in earlier.drain() {
                self.offer(score, total, || contents.names.get(value_index));
            }
        }
    }

    pub fn offer(&mut self, score: &Score, total: i128, row: impl Fn() -> &'a str) {
        let score = score.of(total, &row);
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
        contents.counters.count(days, counts);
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
