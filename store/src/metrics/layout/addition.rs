//! What some events add to one split.

use std::{borrow::Cow, collections::BTreeMap};

use allot_model::{Day, Days};

use super::counters::{NewTallies, NewValue};
use super::notes::DayNotes;
use super::split::ValueHash;
use super::users::Presence;
use crate::metrics::tally::Tally;

#[derive(Debug, Default)]
pub struct Addition {
    pub(super) tallies: NewTallies,
    pub(super) users: Vec<Presence>,
    pub(super) notes: BTreeMap<Day, DayNotes>,
}

impl Addition {
    pub(super) fn count(&mut self, name: Cow<'_, str>, day: Day, tally: Tally) {
        let new = self.tallies.entry(ValueHash::of(&name));
        let days =
            &mut new.or_insert_with(|| NewValue { name: name.into(), days: Vec::with_capacity(1) }).days;
        match days.iter_mut().find(|(known, _)| *known == day) {
            Some((_, sum)) => *sum += tally,
            None => days.push((day, tally)),
        }
    }

    /// The days whose tallies change.
    pub fn days(&self) -> Days {
        self.tallies.values().flat_map(|value| &value.days).map(|(day, _)| *day).collect()
    }
}
