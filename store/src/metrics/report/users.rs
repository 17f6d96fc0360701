//! Counts distinct users. A user has the same split and part in every month and metric, so parts add up.

use std::sync::Arc;

use allot_model::{Days, Moment};
use foldhash::HashMap;
use itertools::Itertools;

use super::sheets::{MonthSlice, Sheets};
use super::view::{SegmentView, Side};
use crate::metrics::layout::{Presence, Sheet, Split, Users, ValueHash};

/// The users of some values over a range. Each value belongs to a row, and a total is one row.
#[derive(Clone)]
pub struct DistinctUsers {
    stored: Arc<Stored>,
    /// For each side, the values' rows.
    rows: [HashMap<ValueHash, u32>; 2],
}

struct Stored {
    /// For each side that is needed.
    slices: Vec<Vec<MonthSlice>>,
    /// For each month, the days on which some users were not kept.
    gaps: Vec<Days>,
}

/// The days of one month on which a user had an event in a row.
#[derive(Clone, Copy)]
pub struct Seen {
    /// The row, and below it the user's 96 bits.
    pub key: u128,
    /// Its position in the range.
    pub month: usize,
    pub days: Days,
}

/// For each month, what each of its days stands for.
pub struct DayTable<T>(Vec<[T; 32]>);

impl DistinctUsers {
    /// If the values were `found_by_name`, one that went unnamed is missing from them.
    pub fn new(
        sheets: &Sheets,
        view: &SegmentView,
        values: impl Iterator<Item = (Side, ValueHash, u32)>,
        found_by_name: bool,
    ) -> Self {
        let gaps = sheets.of(Sheet::TOTALS).iter().enumerate().map(|(month, totals)| {
            let mut gaps = Days::default();
            for &side in view.sides() {
                gaps |= totals.days_missed_by(view.users(side));
                gaps |= sheets.of(view.users(side))[month].full_days();
                if found_by_name {
                    gaps |= sheets.of(view.counters(side))[month].full_days();
                }
            }
            gaps
        });
        let slices = view.sides().iter().map(|side| sheets.of(view.users(*side)).to_vec()).collect();
        let mut rows = [HashMap::default(), HashMap::default()];
        values.for_each(|(side, value, row)| _ = rows[side as usize].insert(value, row));
        Self { stored: Stored { slices, gaps: gaps.collect() }.into(), rows }
    }

    pub fn is_whole(&self) -> bool {
        self.stored.gaps.iter().all(|gaps| gaps.is_empty())
    }

    pub fn memory(&self) -> usize {
        self.stored.slices.iter().flatten().map(|slice| slice.splits.memory()).sum()
    }

    /// Each row by itself.
    pub fn divide(&self, rows: usize) -> Vec<Self> {
        let mut each = vec![Self { stored: self.stored.clone(), rows: Default::default() }; rows];
        for (side, values) in self.rows.iter().enumerate() {
            values.iter().for_each(|(value, row)| _ = each[*row as usize].rows[side].insert(*value, 0));
        }
        each
    }

    /// `None` if there is a gap.
    pub fn by_row(&self, rows: usize) -> Option<Vec<u64>> {
        let mut counts = self.is_whole().then(|| vec![0; rows])?;
        self.each_user(|months| counts[(months[0].key >> 96) as usize] += 1);
        Some(counts)
    }

    /// The users in each of some consecutive buckets, or `None` for a bucket with a gap.
    pub fn by_bucket(&self, buckets: usize, holding: impl Fn(Moment) -> usize) -> Vec<Option<u64>> {
        let (table, mut counts) = (self.day_table(holding), vec![0; buckets]);
        self.each_user(|months| table.of(months).dedup().for_each(|bucket| counts[bucket] += 1));
        let mut counts = counts.into_iter().map(Some).collect_vec();
        self.gaps(&table).for_each(|bucket| counts[bucket] = None);
        counts
    }

    pub fn day_table<T: Copy + Default>(&self, of_day: impl Fn(Moment) -> T) -> DayTable<T> {
        let of_month = |&MonthSlice { month, days, .. }| {
            let mut table = [T::default(); 32];
            days.iter().for_each(|day| table[usize::from(day)] = of_day(Moment { month, day, hour: 0 }));
            table
        };
        DayTable(self.stored.slices[0].iter().map(of_month).collect())
    }

    /// What the days with a gap stand for, in order.
    pub fn gaps<T: Copy>(&self, table: &DayTable<T>) -> impl Iterator<Item = T> {
        let months = self.stored.gaps.iter().zip(&table.0);
        months.flat_map(|(gaps, table)| gaps.iter().map(|day| table[usize::from(day)]))
    }

    fn each_user(&self, mut see: impl FnMut(&[Seen])) {
        let mut seen = Vec::new();
        for part in parts() {
            self.read(part, &mut seen);
            by_user(&seen).for_each(&mut see);
        }
    }

    /// Fills `seen` with the users of one part: by row, then user, then month.
    pub fn read(&self, (split, part): (Split, u8), seen: &mut Vec<Seen>) {
        seen.clear();
        for (slices, rows) in self.stored.slices.iter().zip(&self.rows) {
            for (month, slice) in slices.iter().enumerate() {
                let Some(users) = slice.splits.get(split).map(|contents| &contents.users) else { continue };
                let mut add = |presences: &[Presence], row: u32| {
                    let key = |it: &Presence| u128::from(row) << 96 | it.user.number();
                    let all = presences.iter().map(|it| Seen {
                        key: key(it),
                        month,
                        days: it.days.within(slice.days),
                    });
                    seen.extend(all.filter(|it| !it.days.is_empty()));
                };
                if 16 * rows.len() < users.part(part).len() {
                    rows.iter().for_each(|(value, row)| add(users.of_value(part, *value), *row));
                } else {
                    let values = users.part(part).chunk_by(|a, b| a.value == b.value);
                    values
                        .filter_map(|it| Some((it, *rows.get(&it[0].value)?)))
                        .for_each(|(it, row)| add(it, row));
                }
            }
        }
        // Each value's users are in order already, and this sort merges such runs.
        seen.sort_by_key(|it| (it.key, it.month));
        seen.dedup_by(|later, kept| {
            let same = (later.key, later.month) == (kept.key, kept.month);
            if same {
                kept.days |= later.days;
            }
            same
        });
    }
}

impl<T: Copy> DayTable<T> {
    /// What one user's days stand for, in order.
    pub fn of(&self, months: &[Seen]) -> impl Iterator<Item = T> {
        months.iter().flat_map(|seen| seen.days.iter().map(|day| self.0[seen.month][usize::from(day)]))
    }
}

pub fn parts() -> impl Iterator<Item = (Split, u8)> {
    Split::all().flat_map(|split| (0..Users::PARTS).map(move |part| (split, part)))
}

pub fn by_user(seen: &[Seen]) -> impl Iterator<Item = &[Seen]> {
    seen.chunk_by(|a, b| a.key == b.key)
}

/// Takes one user's months from the front of a part, passing over the users before them.
pub fn take_user<'a>(seen: &mut &'a [Seen], key: u128) -> &'a [Seen] {
    let rest = &seen[seen.iter().take_while(|it| it.key < key).count()..];
    let months;
    (months, *seen) = rest.split_at(rest.iter().take_while(|it| it.key == key).count());
    months
}
