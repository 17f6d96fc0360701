//! A split's tallies: by day, then by value.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Split, ValueHash, names::Names};
use crate::metrics::{
    calendar::{Day, Days},
    tally::{Amount, Tally, Values},
};

/// A value's position among its split's hashes and names.
pub type Slot = u16;

/// How many values a split names.
#[derive(Clone, Copy, Debug)]
pub struct Capacity(usize);

impl Capacity {
    /// No split grows past this, whatever its values and tallies.
    const BYTES: usize = 10_000_000;
    /// A value's hash, and the longest possible tally on each of 31 days.
    const BYTES_BESIDE_NAME: usize = 2_100;

    /// Enough for `values` in a month. Splits fill unevenly, so each has ten standard deviations to spare.
    pub fn for_month(values: usize) -> Self {
        let mean = values.div_ceil(Split::COUNT);
        Self(mean + 10 * mean.isqrt())
    }

    fn holds(self, names: usize, name_bytes: usize) -> bool {
        names <= self.0 && name_bytes + names * Self::BYTES_BESIDE_NAME <= Self::BYTES
    }
}

/// New tallies, with their values in order of arrival.
pub(super) type NewTallies = IndexMap<ValueHash, NewValue, RandomState>;

#[derive(Debug)]
pub(super) struct NewValue {
    pub name: String,
    pub days: Vec<(Day, Tally)>,
}

#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub(super) hashes: Vec<ValueHash>,
    pub(super) name_bytes: usize,
    pub(super) days: BTreeMap<Day, Arc<DayTallies>>,
    /// If clearing made room after a value was refused: how many values had their slots before that.
    pub(super) sure: Option<usize>,
}

impl Counters {
    pub fn hashes(&self) -> &[ValueHash] {
        &self.hashes
    }

    pub fn slot(&self, value: ValueHash) -> Option<Slot> {
        self.hashes.iter().position(|hash| *hash == value).map(|slot| slot as Slot)
    }

    /// Whether the value has had a slot since before any was refused, and so has missed no event.
    pub fn has_missed_nothing(&self, value: ValueHash) -> bool {
        self.slot(value).is_some_and(|slot| self.sure.is_none_or(|sure| usize::from(slot) < sure))
    }

    pub fn days(&self, days: Days) -> impl Iterator<Item = (Day, &DayTallies)> {
        self.days.iter().filter(move |(day, _)| days.contains(**day)).map(|(day, tallies)| (*day, &**tallies))
    }

    /// Returns the names of the values that took new slots, and adds to `full` the days of those that found none.
    ///
    /// A split that has refused a value takes no more, until some are cleared.
    pub(super) fn add(&mut self, new: NewTallies, capacity: Capacity, full: &mut Days) -> Vec<String> {
        let mut slots = vec![None; new.len()];
        for (slot, hash) in self.hashes.iter().enumerate() {
            if let Some(index) = new.get_index_of(hash) {
                slots[index] = Some(slot);
            }
        }
        let mut admitted = Vec::new();
        let mut by_day = BTreeMap::<Day, Vec<(Slot, Tally)>>::new();
        for ((hash, NewValue { name, days }), mut slot) in new.into_iter().zip(slots) {
            let name_bytes = self.name_bytes + name.len();
            let is_open = full.is_empty() || self.sure.is_some();
            if slot.is_none() && is_open && capacity.holds(self.hashes.len() + 1, name_bytes) {
                slot = Some(self.hashes.len());
                self.hashes.push(hash);
                self.name_bytes = name_bytes;
                admitted.push(name);
            }
            for (day, tally) in days {
                match slot {
                    Some(slot) => by_day.entry(day).or_default().push((slot as Slot, tally)),
                    None => *full |= Days::only(day),
                }
            }
        }
        for (day, mut tallies) in by_day {
            tallies.sort_unstable_by_key(|(slot, _)| *slot);
            let stored = self.days.entry(day).or_default();
            *stored = Arc::new(stored.plus(tallies));
        }
        admitted
    }

    /// Forgets some days, and the values that no other day has. Returns the names of those that stay.
    pub(super) fn clear(&mut self, days: Days, names: &Names, full: Days) -> Names {
        self.days.retain(|day, _| !days.contains(*day));
        let kept =
            self.days.values().flat_map(|day| &day.slots).copied().sorted_unstable().dedup().collect_vec();
        let new_slot = |old: Slot| kept.partition_point(|slot| *slot < old);
        for day in self.days.values_mut() {
            let slots = day.slots.iter().map(|slot| new_slot(*slot) as Slot).collect();
            *day = Arc::new(DayTallies { slots, counts: day.counts.clone(), values: day.values.clone() });
        }
        self.sure = (!full.is_empty()).then(|| new_slot(self.sure.unwrap_or(self.hashes.len()) as Slot));
        self.hashes = kept.iter().map(|slot| self.hashes[usize::from(*slot)]).collect();
        self.name_bytes = kept.iter().map(|slot| names.get(*slot).len()).sum();
        let mut staying = Names::default();
        kept.iter().for_each(|slot| staying.push(names.get(*slot)));
        staying
    }

    pub(super) fn memory(&self) -> usize {
        size_of_val(self.hashes.as_slice()) + self.days.values().map(|day| day.memory()).sum::<usize>()
    }
}

/// One day's tallies in columns, sorted by slot: ranking by count reads ten bytes a value.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct DayTallies {
    slots: Vec<Slot>,
    counts: Vec<u64>,
    values: Vec<PackedValues>,
}

/// Most values of a large segment are seen once a day, and need no minimum or maximum.
#[derive(Clone, Debug, Deserialize, Serialize)]
enum PackedValues {
    None,
    One(Amount),
    Many(Box<Values>),
}

impl DayTallies {
    pub fn get(&self, slot: Slot) -> Option<Tally> {
        self.slots.binary_search(&slot).ok().map(|index| self.tally(index))
    }

    pub fn counts(&self) -> impl Iterator<Item = (Slot, u64)> {
        self.slots.iter().copied().zip(self.counts.iter().copied())
    }

    pub fn tallies(&self) -> impl Iterator<Item = (Slot, Tally)> {
        self.slots.iter().enumerate().map(|(index, slot)| (*slot, self.tally(index)))
    }

    fn tally(&self, index: usize) -> Tally {
        let values = match &self.values[index] {
            PackedValues::None => None,
            PackedValues::One(value) => Some((*value).into()),
            PackedValues::Many(values) => Some(**values),
        };
        Tally { count: self.counts[index], values }
    }

    fn plus(&self, sorted: Vec<(Slot, Tally)>) -> Self {
        let most = self.slots.len() + sorted.len();
        let mut sum = Self {
            slots: Vec::with_capacity(most),
            counts: Vec::with_capacity(most),
            values: Vec::with_capacity(most),
        };
        for pair in self.tallies().merge_join_by(sorted, |old, new| old.0.cmp(&new.0)) {
            let (slot, tally) = pair.reduce(|(slot, old), (_, new)| (slot, [old, new].into_iter().sum()));
            sum.slots.push(slot);
            sum.counts.push(tally.count);
            sum.values.push(match tally.values {
                None => PackedValues::None,
                Some(Values { observations: 1, sum, .. }) => PackedValues::One(sum),
                Some(values) => PackedValues::Many(values.into()),
            });
        }
        sum
    }

    fn memory(&self) -> usize {
        let boxed = self.values.iter().filter(|values| matches!(values, PackedValues::Many(_))).count();
        size_of::<Self>()
            + self.slots.len() * size_of::<(Slot, u64, PackedValues)>()
            + boxed * size_of::<Values>()
    }
}
