//! What a fold puts back into the inbox when its splits are too large to rewrite in one transaction.

use allot_model::{Month, SegmentSet};

use super::address::Sheet;
use super::parcel::{Event, Parcel};
use super::split::Split;
use super::unfolded::Unfolded;

/// Keeps each parcel far below MongoDB's 16 MB.
const PARCEL_WEIGHT: usize = 1 << 20;

impl Unfolded {
    /// Parcels that add to some splits of one sheet what these events would, and nothing to any other.
    pub fn remainder(&self, sheet: Sheet, month: Month, splits: &[Split]) -> Vec<Parcel> {
        let counters = matches!(sheet, Sheet::Counters(_));
        let mut parcels = Vec::<Parcel>::new();
        for (set, run) in self.runs_of(sheet, month) {
            let segments = (0..set.segments.len()).collect();
            let sets = vec![SegmentSet { key: set.key, segments, counters, users: !counters }];
            let split = |event: &Event| match counters {
                true => Some(Split::of(&event.name_in(set)?)),
                false => Some(event.name_in(set).and(event.user)?.split()),
            };
            let mut room = 0_usize;
            for event in run.events.iter().filter(|event| split(event).is_some_and(|it| splits.contains(&it)))
            {
                let segments = event.values_in(set).map(|value| value.map(str::to_owned)).collect();
                let event = Event { segments, ..*event };
                let weight = event.weight(&sets);
                match parcels.last_mut().filter(|_| room > 0) {
                    Some(parcel) => parcel.events.push(event),
                    None => {
                        parcels.push(Parcel { sets: sets.clone(), events: vec![event] });
                        room = PARCEL_WEIGHT;
                    }
                }
                room = room.saturating_sub(weight);
            }
        }
        parcels
    }
}
