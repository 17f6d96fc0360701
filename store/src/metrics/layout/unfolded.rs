//! The one function that turns events into tallies, for the fold and the read alike.

use std::{collections::BTreeMap, sync::Arc};

use super::{Addition, Event, Parcel, Presence, SegmentSet, Sheet, Split, ValueHash};
use crate::metrics::calendar::{Days, Month};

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
        let sheets = sets.iter().flat_map(SegmentSet::sheets).count();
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

    pub fn months(&self) -> impl Iterator<Item = Month> {
        self.months.keys().copied()
    }

    pub fn has(&self, month: Month) -> bool {
        self.months.contains_key(&month)
    }

    /// Every sheet that may gain something, some more than once.
    pub fn sheets(&self, month: Month) -> impl Iterator<Item = Sheet> {
        self.runs(month).iter().flat_map(|run| run.sets.iter().flat_map(SegmentSet::sheets))
    }

    /// What each split of a sheet gains.
    pub fn additions(&self, sheet: Sheet, month: Month) -> BTreeMap<Split, Addition> {
        let mut additions = BTreeMap::<Split, Addition>::new();
        for Run { sets, events } in self.runs(month) {
            let Some(set) = sets.iter().find(|set| set.sheets().any(|own| own == sheet)) else { continue };
            for event in events {
                let (Some(name), day) = (set.name(event), event.moment.day) else { continue };
                match (sheet, event.user) {
                    (Sheet::Counters(_), _) => {
                        additions.entry(Split::of(&name)).or_default().count(name, day, event.tally());
                    }
                    (Sheet::Users(_), Some(user)) => {
                        let presence = Presence { value: ValueHash::of(&name), user, days: Days::only(day) };
                        additions.entry(user.split()).or_default().users.push(presence);
                    }
                    (Sheet::Users(_), None) => {}
                }
                if sheet == Sheet::TOTALS {
                    additions
                        .entry(Split::TOTALS)
                        .or_default()
                        .notes
                        .entry(day)
                        .or_default()
                        .note(event, sets);
                }
            }
        }
        additions
    }

    fn runs(&self, month: Month) -> &[Run] {
        self.months.get(&month).map_or(&[], Vec::as_slice)
    }
}
