//! Events as they wait in the inbox, already resolved against the definition that they arrived under.

use std::borrow::Cow;

use allot_model::{Moment, SegmentSet};
use serde::{Deserialize, Serialize};

use super::{names::combination_name, split::UserHash};
use crate::metrics::tally::{Amount, Tally};

/// The events of one inbox document.
#[derive(Debug, Deserialize, Serialize)]
pub struct Parcel {
    pub sets: Vec<SegmentSet>,
    pub events: Vec<Event>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Event {
    pub moment: Moment,
    pub count: u32,
    pub value: Option<Amount>,
    pub user: Option<UserHash>,
    /// In the order of the definition's segments.
    pub segments: Vec<Option<String>>,
}

impl Parcel {
    /// What MongoDB spends on one more inbox document, in the units of [`Parcel::weight`].
    pub const DOCUMENT_WEIGHT: usize = 512;

    /// Roughly the bytes that its events take among others.
    pub fn memory(&self) -> usize {
        let text = |segment: &Option<String>| 32 + segment.as_ref().map_or(0, String::len);
        self.events
            .iter()
            .map(|event| 2 * size_of::<Event>() + event.segments.iter().map(text).sum::<usize>())
            .sum()
    }

    /// Roughly the bytes of memory, and so the time, that folding takes.
    pub fn weight(&self) -> usize {
        Self::DOCUMENT_WEIGHT + self.events.iter().map(|event| event.weight(&self.sets)).sum::<usize>()
    }
}

impl Event {
    pub fn tally(&self) -> Tally {
        Tally { count: self.count.into(), values: self.value.map(Into::into) }
    }

    pub(super) fn weight(&self, sets: &[SegmentSet]) -> usize {
        sets.iter().map(|set| 16 + self.values_in(set).flatten().map(str::len).sum::<usize>()).sum()
    }

    /// The value under which the event counts in a set, if it does.
    ///
    /// A combination counts every event that has two of its segments, so it also answers for its subsets.
    pub fn name_in(&self, set: &SegmentSet) -> Option<Cow<'_, str>> {
        match set.segments[..] {
            [] => Some(Cow::Borrowed("")),
            [only] => self.segments[only].as_deref().map(Cow::Borrowed),
            _ => (self.values_in(set).flatten().count() > 1)
                .then(|| combination_name(self.values_in(set)).into()),
        }
    }

    pub(super) fn values_in<'a>(&'a self, set: &SegmentSet) -> impl Iterator<Item = Option<&'a str>> {
        set.segments.iter().map(|position| self.segments[*position].as_deref())
    }
}
