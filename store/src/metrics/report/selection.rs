//! A sheet over the months of a range, and the tallies of some of its values.

use std::sync::Arc;

use allot_model::{Days, Moment, Month};
use foldhash::HashMap;

use super::view::SegmentView;
use crate::metrics::layout::{Contents, Sheet, Split, Splits, ValueHash, ValueIndex};
use crate::metrics::tally::Tally;

/// One month of a sheet, and the days of it that are asked about.
#[derive(Clone)]
pub struct MonthSlice {
    pub month: Month,
    pub days: Days,
    pub splits: Arc<Splits>,
}

impl MonthSlice {
    /// On the totals' slice: the days on which `sheet` did not see every event.
    pub fn days_missed_by(&self, sheet: Sheet) -> Days {
        let notes = self.splits.get(Split::TOTALS).into_iter().flat_map(|head| &head.notes);
        notes
            .filter(|(_, notes)| !notes.covered_by(sheet))
            .map(|(day, _)| *day)
            .collect::<Days>()
            .within(self.days)
    }

    /// Whether every value that the view matches found room in its split.
    pub fn names_all(&self, view: &SegmentView) -> bool {
        let had_room = |contents: &Contents| contents.full.within(self.days).is_empty();
        match view.only() {
            Some((split, hash)) => self
                .splits
                .get(split)
                .is_none_or(|split| had_room(split) || split.counters.has_missed_nothing(hash)),
            None => self.splits.iter().all(|(_, contents)| had_room(contents)),
        }
    }

    /// On the totals' slice: each hour's tally.
    pub fn hours(&self) -> impl Iterator<Item = (Moment, Tally)> {
        let notes = self.splits.get(Split::TOTALS).into_iter().flat_map(|head| &head.notes);
        notes.filter(|(day, _)| self.days.contains(**day)).flat_map(move |(&day, notes)| {
            notes.hours.iter().map(move |(&hour, tally)| (Moment { month: self.month, day, hour }, *tally))
        })
    }
}

/// The stored values that add up to one total or one row.
#[derive(Clone, Default)]
pub struct Selection(Vec<Cell>);

#[derive(Clone)]
struct Cell {
    month: Month,
    days: Days,
    contents: Arc<Contents>,
    value_index: ValueIndex,
}

impl Selection {
    /// Everything that a view with no breakdown matches.
    pub fn matching(pages: &[MonthSlice], view: &SegmentView) -> Self {
        match view.only() {
            Some((split, hash)) => Self::of_value(pages, split, hash),
            None => Self::of_rows(pages, view, &[""]).remove(0),
        }
    }

    fn of_value(pages: &[MonthSlice], split: Split, hash: ValueHash) -> Self {
        let cells = pages.iter().filter_map(|&MonthSlice { month, days, ref splits }| {
            let contents = splits.get(split)?;
            Some(Cell {
                month,
                days,
                value_index: contents.counters.value_index(hash)?,
                contents: contents.clone(),
            })
        });
        Self(cells.collect())
    }

    /// One selection for each of `rows`.
    pub fn of_rows(pages: &[MonthSlice], view: &SegmentView, rows: &[&str]) -> Vec<Self> {
        if view.is_plain() {
            return rows
                .iter()
                .map(|row| Self::of_value(pages, Split::of(row), ValueHash::of(row)))
                .collect();
        }
        let indexes: HashMap<&str, usize> = rows.iter().copied().zip(0..).collect();
        let mut selections = vec![Self::default(); rows.len()];
        for &MonthSlice { month, days, ref splits } in pages {
            for (_, contents) in splits.iter() {
                for (value_index, name) in contents.names.iter() {
                    if let Some(index) = view.row_of(name).and_then(|row| indexes.get(row)) {
                        selections[*index].0.push(Cell {
                            month,
                            days,
                            contents: contents.clone(),
                            value_index,
                        });
                    }
                }
            }
        }
        selections
    }

    /// In no order, and a day may come more than once.
    pub fn days(&self) -> impl Iterator<Item = (Moment, Tally)> {
        self.0.iter().flat_map(|cell| {
            cell.contents.counters.days(cell.days).filter_map(|(day, tallies)| {
                Some((Moment { month: cell.month, day, hour: 0 }, tallies.get(cell.value_index)?))
            })
        })
    }

    pub fn total(&self) -> Tally {
        self.days().map(|(_, tally)| tally).sum()
    }
}
