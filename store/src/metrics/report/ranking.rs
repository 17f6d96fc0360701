//! Finds a breakdown's largest rows without building the others.

use std::{cmp::Reverse, collections::BinaryHeap};

use foldhash::HashMap;

use super::{lens::Lens, selection::Page};
use crate::metrics::{
    calendar::Days,
    layout::{Contents, Split, ValueHash},
};

/// What rows are ordered by.
pub enum Score {
    Count,
    Sum,
    Users(HashMap<ValueHash, u64>),
}

pub struct Ranking<'a> {
    /// Largest first, and ties in byte order.
    pub leaders: Vec<&'a str>,
    pub distinct: u64,
}

pub fn rank<'a>(pages: &'a [Page], lens: &Lens, score: &Score, leaders: usize) -> Ranking<'a> {
    let mut best = BinaryHeap::new();
    let mut distinct = 0;
    let mut rows = HashMap::<&str, i128>::default();
    let mut slots = SlotTotals::default();
    let mut splits = Split::all().peekable();
    while let Some(split) = splits.next() {
        for page in pages {
            let Some(contents) = page.splits.get(split) else { continue };
            slots.add_up(contents, page.days, score);
            for (slot, name) in contents.names.iter() {
                let slot = usize::from(slot);
                let Some(row) = lens.row_of(name).filter(|_| slots.counts[slot] > 0) else { continue };
                let total = rows.entry(row).or_default();
                match score {
                    Score::Count => *total += i128::from(slots.counts[slot]),
                    Score::Sum => *total += slots.sums[slot],
                    Score::Users(users) => {
                        *total =
                            users.get(&contents.counters.hashes()[slot]).map_or(0, |users| (*users).into());
                    }
                }
            }
        }
        // A combination's row gathers values from every split.
        if lens.is_plain() || splits.peek().is_none() {
            distinct += rows.len() as u64;
            for (row, total) in rows.drain() {
                let candidate = (Reverse(total), row);
                if best.len() < leaders {
                    best.push(candidate);
                } else if let Some(mut worst) = best.peek_mut().filter(|worst| candidate < **worst) {
                    *worst = candidate;
                }
            }
        }
    }
    Ranking { leaders: best.into_sorted_vec().into_iter().map(|(_, row)| row).collect(), distinct }
}

/// One split's totals by slot. The buffers serve every split in turn.
#[derive(Default)]
struct SlotTotals {
    counts: Vec<u64>,
    sums: Vec<i128>,
}

impl SlotTotals {
    fn add_up(&mut self, contents: &Contents, days: Days, score: &Score) {
        let slots = contents.counters.hashes().len();
        self.counts.clear();
        self.counts.resize(slots, 0);
        for (_, tallies) in contents.counters.days(days) {
            tallies.counts().for_each(|(slot, count)| self.counts[usize::from(slot)] += count);
        }
        if let Score::Sum = score {
            self.sums.clear();
            self.sums.resize(slots, 0);
            for (_, tallies) in contents.counters.days(days) {
                tallies.tallies().for_each(|(slot, tally)| self.sums[usize::from(slot)] += tally.sum().0);
            }
        }
    }
}
