//! Events as they wait in the inbox, already resolved against the definition that they arrived under.

use std::borrow::Cow;

use allot_model::{Moment, SegmentSet, SetKey};
use itertools::Itertools;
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

    /// Keeps each parcel that the server makes far below MongoDB's 16 MB.
    const MAX_WEIGHT: usize = 1 << 20;

    pub fn divide(sets: Vec<SegmentSet>, events: impl IntoIterator<Item = Event>) -> Vec<Self> {
        let mut weight = 0;
        let parcels = events.into_iter().chunk_by(|event| {
            weight += event.weight(&sets);
            weight / Self::MAX_WEIGHT
        });
        parcels.into_iter().map(|(_, events)| Self { sets: sets.clone(), events: events.collect() }).collect()
    }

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

    /// The value under which the event counts in a set or its rest, whichever has the `key`. Each event is in one of them.
    pub fn name_in(&self, set: &SegmentSet, key: SetKey) -> Option<Cow<'_, str>> {
        let is_in_set = self.values_in(set).flatten().count() >= set.segments.len().min(2);
        (is_in_set == (key == set.key)).then(|| match set.segments[..] {
            [only] if is_in_set => self.segments[only].as_deref().unwrap_or_default().into(),
            _ => combination_name(self.values_in(set)).into(),
        })
    }

    fn values_in<'a>(&'a self, set: &SegmentSet) -> impl Iterator<Item = Option<&'a str>> {
        set.segments.iter().map(|position| self.segments[*position].as_deref())
    }
}
