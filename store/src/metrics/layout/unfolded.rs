//! The one function that turns events into tallies, for the fold and the read alike.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use allot_model::{Days, Month, SegmentSet};
use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;
use itertools::Itertools;

use super::addition::Addition;
use super::address::Sheet;
use super::parcel::{Event, Parcel};
use super::split::{Split, ValueHash};
use super::users::Presence;
use crate::metrics::tally::Tally;

/// One metric's events that no split holds yet.
#[derive(Debug, Default)]
pub struct Unfolded {
    months: BTreeMap<Month, Vec<Run>>,
}

/// Events that arrived under the same segment sets, in the order of their parcels.
#[derive(Debug)]
struct Run {
    sets: Arc<[SegmentSet]>,
    events: Vec<Event>,
}

impl Unfolded {
    /// What MongoDB spends on rewriting one more split, in the units of [`Parcel::weight`].
    const SPLIT_WEIGHT: usize = 1024;

    pub fn push(&mut self, parcel: Parcel) {
        self.take(parcel, &mut { usize::MAX });
    }

    /// Takes events until the budget is spent, on their weight and on the splits that they may touch.
    /// Returns any that are left.
    pub fn take(&mut self, parcel: Parcel, budget: &mut usize) -> Option<Parcel> {
        let (sets, mut events) = (Arc::<[SegmentSet]>::from(parcel.sets), parcel.events.into_iter());
        let sheets: usize = sets.iter().map(|set| usize::from(set.counters) + usize::from(set.users)).sum();
        while *budget > 0 {
            let event = events.next()?;
            let runs = self.months.entry(event.moment.month).or_default();
            if runs.last().is_none_or(|run| run.sets != sets) {
                runs.push(Run { sets: sets.clone(), events: Vec::new() });
            }
            let run = &mut runs.last_mut()?.events;
            let splits = if run.len() < Split::COUNT { sheets } else { 0 };
            *budget = budget.saturating_sub(event.weight(&sets) + splits * Self::SPLIT_WEIGHT);
            run.push(event);
        }
        (events.len() > 0).then(|| Parcel { sets: sets.to_vec(), events: events.collect() })
    }

    /// Takes all the events out again, in parcels of one month each.
    pub fn drain(&mut self) -> impl Iterator<Item = (Month, Parcel)> + use<> {
        let runs = std::mem::take(&mut self.months).into_values().flatten();
        let parcels = runs.flat_map(|run| Parcel::divide(run.sets.to_vec(), run.events));
        parcels.map(|parcel| (parcel.events[0].moment.month, parcel))
    }

    pub fn len(&self) -> usize {
        self.months.values().flatten().map(|run| run.events.len()).sum()
    }

    pub fn months(&self) -> impl Iterator<Item = Month> {
        self.months.keys().copied()
    }

    pub fn has(&self, month: Month) -> bool {
        self.months.contains_key(&month)
    }

    /// Every sheet that may gain something, some more than once.
    pub fn sheets(&self, month: Month) -> impl Iterator<Item = Sheet> {
        self.runs(month).iter().flat_map(|run| run.sets.iter().flat_map(Sheet::of))
    }

    /// What each split of a sheet gains. Values repeat, so each is hashed once and not for every event.
    pub fn additions(&self, sheet: Sheet, month: Month) -> BTreeMap<Split, Addition> {
        let mut additions = BTreeMap::<Split, Addition>::new();
        match sheet {
            Sheet::Counters(_) => {
                let mut tallies = IndexMap::<_, Tally, RandomState>::default();
                for (name, event) in self.named(sheet, month) {
                    *tallies.entry((name, event.moment.day)).or_default() += event.tally();
                }
                for ((name, day), tally) in tallies {
                    additions.entry(Split::of(&name)).or_default().count(name, day, tally);
                }
            }
            Sheet::Users(_) => {
                let mut hashes = HashMap::default();
                for (name, event) in self.named(sheet, month) {
                    let Some(user) = event.user else { continue };
                    let value = *hashes.entry(name).or_insert_with_key(|name| ValueHash::of(name));
                    let presence = Presence { value, user, days: Days::only(event.moment.day) };
                    additions.entry(user.split()).or_default().users.push(presence);
                }
            }
        }
        if let Some(head) = additions.get_mut(&Split::TOTALS).filter(|_| sheet == Sheet::TOTALS) {
            for (_, Run { sets, events }) in self.runs_of(sheet, month) {
                for same_day in events.chunk_by(|a, b| a.moment.day == b.moment.day) {
                    head.notes.entry(same_day[0].moment.day).or_default().note(same_day, sets);
                }
            }
        }
        additions
    }

    /// The events that count in a sheet, each with its value there.
    pub(super) fn named(&self, sheet: Sheet, month: Month) -> impl Iterator<Item = (Cow<'_, str>, &Event)> {
        let runs = self.runs_of(sheet, month);
        runs.flat_map(move |(set, run)| {
            run.events.iter().filter_map(move |event| Some((event.name_in(set, sheet.set())?, event)))
        })
    }

    /// The runs that count in a sheet, each with the set that says how.
    fn runs_of(&self, sheet: Sheet, month: Month) -> impl Iterator<Item = (&SegmentSet, &Run)> {
        let has_sheet = move |set: &&SegmentSet| Sheet::of(set).contains(&sheet);
        self.runs(month).iter().filter_map(move |run| Some((run.sets.iter().find(has_sheet)?, run)))
    }

    fn runs(&self, month: Month) -> &[Run] {
        self.months.get(&month).map_or(&[], Vec::as_slice)
    }
}
