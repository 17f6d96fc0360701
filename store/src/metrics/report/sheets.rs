//! Some sheets over the months of a range, and what they are known to lack.

use std::sync::Arc;

use allot_model::{Days, Moment, Month};

use super::view::{SegmentView, Side};
use crate::metrics::layout::{Contents, Sheet, Split, Splits, ValueHash};
use crate::metrics::tally::Tally;

/// Every sheet has the same months, in order.
pub struct Sheets(pub Vec<(Sheet, Vec<MonthSlice>)>);

/// One month of a sheet, and the days of it that are asked about.
#[derive(Clone)]
pub struct MonthSlice {
    pub month: Month,
    pub days: Days,
    pub splits: Arc<Splits>,
}

impl Sheets {
    /// Empty for a sheet that was not loaded.
    pub fn of(&self, sheet: Sheet) -> &[MonthSlice] {
        self.0.iter().find(|(loaded, _)| *loaded == sheet).map_or(&[], |(_, slices)| slices)
    }

    pub fn memory(&self) -> usize {
        self.0.iter().flat_map(|(_, slices)| slices).map(|slice| slice.splits.memory()).sum()
    }

    pub fn days_missed_by(&self, sheet: Sheet) -> usize {
        self.of(Sheet::TOTALS).iter().map(|slice| slice.days_missed_by(sheet).iter().count()).sum()
    }

    /// The days of a month from before rests were counted, on which the view's rest must come by subtraction.
    pub fn days_without_rest(&self, view: &SegmentView, month: usize) -> Days {
        let Some(totals) = self.of(Sheet::TOTALS).get(month).filter(|_| view.has_rest()) else {
            return Days::default();
        };
        let missed = |side| totals.days_missed_by(view.counters(side));
        // No event had a segment before it was defined, but a combination may have come long after its segments.
        missed(Side::Rest).without(if view.segments() > 1 { missed(Side::Set) } else { Days::default() })
    }

    /// The days of a month on which subtraction would take unnamed values for missing ones.
    pub fn days_past_subtraction(&self, view: &SegmentView, month: usize) -> Days {
        let sheets = view.singles.iter().chain([&view.set]).map(|set| Sheet::Counters(*set));
        let mut full = Days::default();
        sheets.filter_map(|sheet| self.of(sheet).get(month)).for_each(|slice| full |= slice.full_days());
        full.within(self.days_without_rest(view, month))
    }

    pub fn miss_nothing(&self, view: &SegmentView) -> bool {
        let slices = |side| self.of(view.counters(side)).iter();
        let names_all = match view.listed() {
            Some(names) => {
                names.iter().all(|(side, name)| slices(*side).all(|slice| slice.has_missed_none_of(name)))
            }
            None => {
                view.sides().iter().flat_map(|side| slices(*side)).all(|slice| slice.full_days().is_empty())
            }
        };
        names_all
            && self.days_missed_by(view.counters(Side::Set)) == 0
            && (0..self.of(Sheet::TOTALS).len())
                .all(|month| self.days_past_subtraction(view, month).is_empty())
    }
}

impl MonthSlice {
    /// On the totals' slice: the days on which `sheet` did not see every event.
    pub fn days_missed_by(&self, sheet: Sheet) -> Days {
        let notes = self.splits.get(Split::TOTALS).into_iter().flat_map(|head| &head.notes);
        let missed = notes.filter(|(_, notes)| !notes.covered_by(sheet)).map(|(day, _)| *day);
        missed.collect::<Days>().within(self.days)
    }

    /// The days on which a value or a user found no room.
    pub fn full_days(&self) -> Days {
        Days(self.splits.iter().fold(0, |days, (_, contents)| days | contents.full.0)).within(self.days)
    }

    fn has_missed_none_of(&self, name: &str) -> bool {
        let is_sure = |split: &Arc<Contents>| {
            split.full.within(self.days).is_empty() || split.counters.has_missed_nothing(ValueHash::of(name))
        };
        self.splits.get(Split::of(name)).is_none_or(is_sure)
    }

    /// On the totals' slice: each hour's tally.
    pub fn hours(&self) -> impl Iterator<Item = (Moment, Tally)> {
        let notes = self.splits.get(Split::TOTALS).into_iter().flat_map(|head| &head.notes);
        notes.filter(|(day, _)| self.days.contains(**day)).flat_map(move |(&day, notes)| {
            notes.hours.iter().map(move |(&hour, tally)| (Moment { month: self.month, day, hour }, *tally))
        })
    }
}
