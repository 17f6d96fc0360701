//! A sheet over the months of a range, and the tallies of some of its values.

use std::sync::Arc;

use foldhash::HashMap;

use super::lens::Lens;
use crate::metrics::{
    calendar::{Days, Moment, Month},
    layout::{Contents, Sheet, Slot, Split, Splits, ValueHash},
    tally::Tally,
};

/// One month of a sheet, and the days of it that are asked about.
#[derive(Clone)]
pub struct Page {
    pub month: Month,
    pub days: Days,
    pub splits: Arc<Splits>,
}

impl Page {
    /// Of a page of totals: the days on which `sheet` did not see every event.
    pub fn days_missed_by(&self, sheet: Sheet) -> Days {
        let notes = self.splits.get(Split::TOTALS).into_iter().flat_map(|head| &head.notes);
        notes
            .filter(|(_, notes)| !notes.covered_by(sheet))
            .map(|(day, _)| *day)
            .collect::<Days>()
            .within(self.days)
    }

    /// Whether every value that the lens matches found room.
    pub fn names_all(&self, lens: &Lens) -> bool {
        let had_room = |contents: &Contents| contents.full.within(self.days).is_empty();
        match lens.only() {
            Some((split, hash)) => self
                .splits
                .get(split)
                .is_none_or(|split| had_room(split) || split.counters.has_missed_nothing(hash)),
            None => self.splits.iter().all(|(_, contents)| had_room(contents)),
        }
    }

    /// Of a page of totals.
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
    slot: Slot,
}

impl Selection {
    /// Everything that a lens with no breakdown matches.
    pub fn matching(pages: &[Page], lens: &Lens) -> Self {
        match lens.only() {
            Some((split, hash)) => Self::of_value(pages, split, hash),
            None => Self::of_rows(pages, lens, &[""]).remove(0),
        }
    }

    fn of_value(pages: &[Page], split: Split, hash: ValueHash) -> Self {
        let cells = pages.iter().filter_map(|&Page { month, days, ref splits }| {
            let contents = splits.get(split)?;
            Some(Cell { month, days, slot: contents.counters.slot(hash)?, contents: contents.clone() })
        });
        Self(cells.collect())
    }

    /// One selection for each of `rows`.
    pub fn of_rows(pages: &[Page], lens: &Lens, rows: &[&str]) -> Vec<Self> {
        if lens.is_plain() {
            return rows
                .iter()
                .map(|row| Self::of_value(pages, Split::of(row), ValueHash::of(row)))
                .collect();
        }
        let indexes: HashMap<&str, usize> = rows.iter().copied().zip(0..).collect();
        let mut selections = vec![Self::default(); rows.len()];
        for &Page { month, days, ref splits } in pages {
            for (_, contents) in splits.iter() {
                for (slot, name) in contents.names.iter() {
                    if let Some(index) = lens.row_of(name).and_then(|row| indexes.get(row)) {
                        selections[*index].0.push(Cell { month, days, contents: contents.clone(), slot });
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
                Some((Moment { month: cell.month, day, hour: 0 }, tallies.get(cell.slot)?))
            })
        })
    }

    pub fn total(&self) -> Tally {
        self.days().map(|(_, tally)| tally).sum()
    }
}
