//! What a month's head keeps about a day, beside its total.

use std::collections::BTreeMap;

use allot_model::SegmentSet;
use serde::{Deserialize, Serialize};

use super::{address::Sheet, parcel::Event};
use crate::metrics::tally::Tally;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct DayNotes {
    /// By whole hours since the day began.
    pub hours: BTreeMap<u8, Tally>,
    /// How many of the day's events arrived while each sheet was in the metric's definition.
    seen: BTreeMap<Sheet, u64>,
}

impl DayNotes {
    pub(super) fn note(&mut self, events: &[Event], sets: &[SegmentSet]) {
        for event in events {
            *self.hours.entry(event.moment.hour).or_default() += event.tally();
        }
        for sheet in sets.iter().flat_map(Sheet::of) {
            *self.seen.entry(sheet).or_default() += events.len() as u64;
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        for (hour, tally) in other.hours {
            *self.hours.entry(hour).or_default() += tally;
        }
        for (sheet, events) in other.seen {
            *self.seen.entry(sheet).or_default() += events;
        }
    }

    /// Whether the sheet saw every event of the day.
    pub fn covered_by(&self, sheet: Sheet) -> bool {
        self.seen.get(&sheet) == self.seen.get(&Sheet::TOTALS)
    }

    pub(super) fn memory(&self) -> usize {
        2 * (self.hours.len() * size_of::<Tally>() + self.seen.len() * size_of::<(Sheet, u64)>())
    }
}
