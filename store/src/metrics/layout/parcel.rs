//! Events as they wait in the inbox, already resolved against the definition that they arrived under.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{SetKey, Sheet, UserHash, combination_name};
use crate::{
    Error,
    metrics::{
        calendar::Moment,
        tally::{Amount, Tally},
    },
};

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

/// Segments whose values are counted together.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct SegmentSet {
    pub key: SetKey,
    /// Positions in [`Event::segments`], in the order of the segments' names.
    pub segments: Vec<usize>,
    /// False only in a remainder that is about users.
    pub counters: bool,
    pub users: bool,
}

impl Parcel {
    /// What MongoDB spends on one more inbox document, in the units of [`Parcel::weight`].
    const DOCUMENT_WEIGHT: usize = 512;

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
        sets.iter().map(|set| 16 + set.values(self).flatten().map(str::len).sum::<usize>()).sum()
    }
}

impl SegmentSet {
    pub fn sheets(&self) -> impl Iterator<Item = Sheet> + use<> {
        let counters = self.counters.then_some(Sheet::Counters(self.key));
        counters.into_iter().chain(self.users.then_some(Sheet::Users(self.key)))
    }

    /// The value under which the event counts in this set, if it does.
    ///
    /// A combination counts every event that has two of its segments, so it also answers for its subsets.
    pub fn name<'a>(&self, event: &'a Event) -> Option<Cow<'a, str>> {
        match self.segments[..] {
            [] => Some(Cow::Borrowed("")),
            [only] => event.segments[only].as_deref().map(Cow::Borrowed),
            _ => (self.values(event).flatten().count() > 1)
                .then(|| combination_name(self.values(event)).into()),
        }
    }

    pub(super) fn values<'a>(&self, event: &'a Event) -> impl Iterator<Item = Option<&'a str>> {
        self.segments.iter().map(|position| event.segments[*position].as_deref())
    }
}

impl From<postcard::Error> for Error {
    fn from(cause: postcard::Error) -> Self {
        Self::internal(cause)
    }
}
