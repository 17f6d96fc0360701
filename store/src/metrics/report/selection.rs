//! The stored values that add up to one total or one row.

use std::sync::{Arc, OnceLock};

use allot_model::{Days, Moment, Month};
use foldhash::HashMap;
use itertools::Itertools;

use super::Measures;
use super::sheets::Sheets;
use super::subtraction::{self, Difference};
use super::view::{SegmentView, Side};
use crate::metrics::layout::{Contents, Split, ValueHash, ValueIndex, WantedValues};
use crate::metrics::tally::Tally;

#[derive(Clone, Default)]
pub struct Selection {
    groups: Vec<Group>,
    differences: Vec<Difference>,
    total: OnceLock<Measures>,
}

/// Some values of one split.
#[derive(Clone)]
struct Group {
    side: Side,
    month: Month,
    days: Days,
    contents: Arc<Contents>,
    /// In order.
    indexes: Vec<ValueIndex>,
}

impl Selection {
    /// Everything that passes the view's filter. `known` is the same set's selection with or without its rest.
    pub fn matching(sheets: &Sheets, view: &SegmentView, known: Option<&Self>) -> Self {
        let passing = |side, _, contents: &Contents| {
            let names = contents.names.iter().filter(|(_, name)| view.matches(side, name));
            if known.is_some() && side == Side::Set {
                Vec::new()
            } else {
                names.map(|(index, _)| index).collect()
            }
        };
        let mut selection = match view.listed() {
            Some(names) => Self::named(sheets, view, names.iter().map(|(side, name)| (*side, name.as_str()))),
            None => {
                let mut selection = Self::gather(sheets, view, passing);
                let known = known.into_iter().flat_map(|known| &known.groups);
                selection.groups.extend(known.filter(|group| group.side == Side::Set).cloned());
                selection
            }
        };
        selection.differences = subtraction::rest(sheets, view);
        selection.differences.retain(|difference| view.matches(Side::Rest, &difference.name));
        selection
    }

    /// Finds values by their hashes, and reads no names.
    pub fn named<'a>(
        sheets: &Sheets,
        view: &SegmentView,
        names: impl Iterator<Item = (Side, &'a str)>,
    ) -> Self {
        let wanted = names.map(|(side, name)| (side, Split::of(name), ValueHash::of(name))).collect_vec();
        Self::gather(sheets, view, |side, split, contents| {
            let here = wanted.iter().filter(|it| (it.0, it.1) == (side, split));
            here.filter_map(|(.., hash)| contents.counters.value_index(*hash)).sorted_unstable().collect()
        })
    }

    fn gather(
        sheets: &Sheets,
        view: &SegmentView,
        choose: impl Fn(Side, Split, &Contents) -> Vec<ValueIndex>,
    ) -> Self {
        let mut groups = Vec::new();
        for &side in view.sides() {
            for (at, slice) in sheets.of(view.counters(side)).iter().enumerate() {
                let subtracted =
                    if side == Side::Rest { sheets.days_without_rest(view, at) } else { Days::default() };
                let (month, days) = (slice.month, slice.days.without(subtracted));
                groups.extend(slice.splits.iter().filter_map(|(split, contents)| {
                    let indexes = choose(side, split, contents);
                    (!indexes.is_empty()).then(|| Group {
                        side,
                        month,
                        days,
                        contents: contents.clone(),
                        indexes,
                    })
                }));
            }
        }
        Self { groups, ..Self::default() }
    }

    /// One selection for each of `rows`.
    pub fn divide(&self, view: &SegmentView, rows: &[&str]) -> Vec<Self> {
        let positions: HashMap<&str, usize> = rows.iter().copied().zip(0..).collect();
        let position = |side, name: &str| positions.get(view.row_of(side, name)?).copied();
        let mut selections = vec![Self::default(); rows.len()];
        for group in &self.groups {
            let placed =
                group.values().filter_map(|(index, name)| Some((position(group.side, name)?, index)));
            for (row, indexes) in placed.into_group_map() {
                selections[row].groups.push(Group { indexes, contents: group.contents.clone(), ..*group });
            }
        }
        for difference in &self.differences {
            if let Some(row) = position(Side::Rest, &difference.name) {
                selections[row].differences.push(difference.clone());
            }
        }
        selections
    }

    /// The counted values, each with its name. One comes again for each month that has it.
    pub fn values(&self) -> impl Iterator<Item = (Side, ValueHash, &str)> {
        self.groups.iter().flat_map(|group| {
            let hashes = group.contents.counters.hashes();
            group.values().map(|(index, name)| (group.side, hashes[usize::from(index)], name))
        })
    }

    /// The rows that had events, each with what its tallies are worth in all.
    pub fn rows(&self, view: &SegmentView, worth: impl Fn(&Tally) -> i128) -> HashMap<&str, i128> {
        let (mut rows, mut totals) = (HashMap::<_, i128>::default(), Vec::new());
        for group in &self.groups {
            totals.clear();
            totals.resize(group.indexes.len(), None);
            let wanted = group.wanted();
            for (_, tallies) in group.contents.counters.days(group.days) {
                tallies.each_of(&wanted, |at, tally| *totals[at].get_or_insert(0) += worth(&tally));
            }
            for (index, total) in
                group.indexes.iter().zip(&totals).filter_map(|(index, it)| Some((*index, (*it)?)))
            {
                if let Some(row) = view.row_of(group.side, group.contents.names.get(index)) {
                    *rows.entry(row).or_default() += total;
                }
            }
        }
        for Difference { name, tally, .. } in &self.differences {
            view.row_of(Side::Rest, name)
                .into_iter()
                .for_each(|row| *rows.entry(row).or_default() += worth(tally));
        }
        rows
    }

    /// Adds each day to the measures at the position that `bucket` gives it.
    pub fn add_to(&self, measures: &mut [Measures], bucket: impl Fn(Moment) -> usize) {
        for group in &self.groups {
            let wanted = group.wanted();
            for (day, tallies) in group.contents.counters.days(group.days) {
                let mut sum = Tally::default();
                tallies.each_of(&wanted, |_, tally| sum += tally);
                if sum.count > 0 {
                    measures[bucket(Moment { month: group.month, day, hour: 0 })].tally += sum;
                }
            }
        }
        for Difference { moment, tally, .. } in &self.differences {
            let measures = &mut measures[bucket(*moment)];
            measures.tally += *tally;
            measures.lacks_extremes = true;
        }
    }

    pub fn total(&self) -> Measures {
        *self.total.get_or_init(|| {
            let mut total = [Measures::default()];
            self.add_to(&mut total, |_| 0);
            total[0]
        })
    }
}

impl Group {
    fn wanted(&self) -> WantedValues<'_> {
        WantedValues::new(&self.indexes, &self.contents.counters)
    }

    fn values(&self) -> impl Iterator<Item = (ValueIndex, &str)> {
        self.indexes.iter().map(|index| (*index, self.contents.names.get(*index)))
    }
}
