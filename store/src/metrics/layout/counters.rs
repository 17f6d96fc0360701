//! A split's tallies: by day, then by value.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use allot_model::{Day, Days, Definitions, Limits, TrafficMetric};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::address::MetricPrefix;
use super::names::Names;
use super::split::{Split, ValueHash};
use crate::metrics::tally::{Amount, Tally, Values};

/// A value's position among its split's hashes and names.
pub type ValueIndex = u16;

/// How many values a split names.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    names: usize,
    /// A value's hash, and the longest possible tally on each of 31 days.
    bytes_beside_name: usize,
}

impl Capacity {
    /// No split grows past this, whatever its values and tallies.
    const BYTES: usize = 10_000_000;

    /// The metrics of traffic count seven segments together, so they name more values. Their tallies are shorter.
    pub fn of(metric: &MetricPrefix, definitions: &Definitions, limits: &Limits) -> Self {
        let defined = definitions.metrics.iter().find(|it| Some(it.key) == metric.metric_key());
        let of_traffic = Self::for_month(10 * limits.max_segment_values);
        match defined.and_then(|it| it.traffic) {
            None => Self::for_month(limits.max_segment_values),
            Some(TrafficMetric::Pageviews) => Self { bytes_beside_name: 350, ..of_traffic },
            Some(TrafficMetric::Visits) => Self { bytes_beside_name: 1_500, ..of_traffic },
        }
    }

    /// Enough for `values` in a month. Splits fill unevenly, so each has ten standard deviations to spare.
    pub fn for_month(values: usize) -> Self {
        let mean = values.div_ceil(Split::COUNT);
        Self { names: mean + 10 * mean.isqrt(), bytes_beside_name: 2_100 }
    }

    fn holds(self, names: usize, name_bytes: usize) -> bool {
        names <= self.names && name_bytes + names * self.bytes_beside_name <= Self::BYTES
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
    /// Set if clearing days made room in a full split: how many values it had before. Later ones may have missed
    /// events.
    pub(super) sure: Option<usize>,
    /// Each value's count over all of `days`, once a read has needed it.
    totals: OnceLock<Arc<[u64]>>,
}

impl Counters {
    pub fn hashes(&self) -> &[ValueHash] {
        &self.hashes
    }

    pub fn value_index(&self, value: ValueHash) -> Option<ValueIndex> {
        self.hashes.iter().position(|hash| *hash == value).map(|value_index| value_index as ValueIndex)
    }

    /// Whether the value was in the split before any value was refused, so that it has missed no event.
    pub fn has_missed_nothing(&self, value: ValueHash) -> bool {
        self.value_index(value)
            .is_some_and(|value_index| self.sure.is_none_or(|sure| usize::from(value_index) < sure))
    }

    pub fn days(&self, days: Days) -> impl Iterator<Item = (Day, &DayTallies)> {
        self.days.iter().filter(move |(day, _)| days.contains(**day)).map(|(day, tallies)| (*day, &**tallies))
    }

    /// Sets `counts` to each value's count over some days. For most of a month, it subtracts the other days.
    pub fn count(&self, days: Days, counts: &mut Vec<u64>) {
        let tallies = |days| self.days(days).map(|(_, day)| day);
        let add_up = |days, counts: &mut Vec<u64>| {
            counts.resize(self.hashes.len(), 0);
            tallies(days).for_each(|day| day.counts().for_each(|(at, n)| counts[usize::from(at)] += n));
        };
        counts.clear();
        if 2 * tallies(days).count() <= self.days.len() {
            return add_up(days, counts);
        }
        counts.extend_from_slice(self.totals.get_or_init(|| {
            let mut totals = Vec::new();
            add_up(Days::ALL, &mut totals);
            totals.into()
        }));
        let others = tallies(Days::ALL.without(days));
        others.for_each(|day| day.counts().for_each(|(at, n)| counts[usize::from(at)] -= n));
    }

    /// Drops the tallies of all other days.
    pub(super) fn narrow(&mut self, days: Days) {
        self.totals.take();
        self.days.retain(|day, _| days.contains(*day));
    }

    /// Returns the names of the values that are new to the split, and adds to `full` the days of those that found no
    /// room.
    ///
    /// A split that has refused a value takes no more, until some are cleared.
    pub(super) fn add(&mut self, new: NewTallies, capacity: Capacity, full: &mut Days) -> Vec<String> {
        self.totals.take();
        let mut indexes = vec![None; new.len()];
        for (value_index, hash) in self.hashes.iter().enumerate() {
            if let Some(index) = new.get_index_of(hash) {
                indexes[index] = Some(value_index);
            }
        }
        let mut admitted = Vec::new();
        let mut by_day = BTreeMap::<Day, Vec<(ValueIndex, Tally)>>::new();
        for ((hash, NewValue { name, days }), mut value_index) in new.into_iter().zip(indexes) {
            let name_bytes = self.name_bytes + name.len();
            let is_open = full.is_empty() || self.sure.is_some();
            if value_index.is_none() && is_open && capacity.holds(self.hashes.len() + 1, name_bytes) {
                value_index = Some(self.hashes.len());
                self.hashes.push(hash);
                self.name_bytes = name_bytes;
                admitted.push(name);
            }
            for (day, tally) in days {
                match value_index {
                    Some(value_index) => {
                        by_day.entry(day).or_default().push((value_index as ValueIndex, tally))
                    }
                    None => *full |= Days::only(day),
                }
            }
        }
        for (day, mut tallies) in by_day {
            tallies.sort_unstable_by_key(|(value_index, _)| *value_index);
            let stored = self.days.entry(day).or_default();
            *stored = Arc::new(stored.plus(tallies));
        }
        admitted
    }

    /// The values that have a tally on any day, in order.
    pub fn used(&self) -> Vec<ValueIndex> {
        self.days.values().flat_map(|day| &day.indexes).copied().sorted_unstable().dedup().collect()
    }

    /// Forgets some days, and the values that no other day has. Returns the names of those that stay.
    pub(super) fn clear(&mut self, days: Days, names: &Names, full: Days) -> Names {
        self.narrow(Days::ALL.without(days));
        let kept = self.used();
        let new_index = |old: ValueIndex| kept.partition_point(|value_index| *value_index < old);
        for day in self.days.values_mut() {
            let indexes =
                day.indexes.iter().map(|value_index| new_index(*value_index) as ValueIndex).collect();
            *day = Arc::new(DayTallies { indexes, counts: day.counts.clone(), values: day.values.clone() });
        }
        self.sure =
            (!full.is_empty()).then(|| new_index(self.sure.unwrap_or(self.hashes.len()) as ValueIndex));
        self.hashes = kept.iter().map(|value_index| self.hashes[usize::from(*value_index)]).collect();
        self.name_bytes = kept.iter().map(|value_index| names.get(*value_index).len()).sum();
        let mut staying = Names::default();
        kept.iter().for_each(|value_index| staying.push(names.get(*value_index)));
        staying
    }

    pub(super) fn memory(&self) -> usize {
        self.hashes.len() * size_of::<(ValueHash, u64)>()
            + self.days.values().map(|day| day.memory()).sum::<usize>()
    }
}

/// One day's tallies in columns, sorted by slot: ranking by count reads ten bytes a value.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct DayTallies {
    indexes: Vec<ValueIndex>,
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

/// Some of a split's values, in the form in which each day's tallies are soonest found.
pub enum WantedValues<'a> {
    Few(&'a [ValueIndex]),
    /// For each of the split's values, its position among the wanted ones.
    Many(Vec<Option<ValueIndex>>),
}

impl<'a> WantedValues<'a> {
    pub fn new(wanted: &'a [ValueIndex], counters: &Counters) -> Self {
        let tallies: usize = counters.days.values().map(|day| day.indexes.len()).sum();
        if 16 * wanted.len() * counters.days.len() < tallies {
            return Self::Few(wanted);
        }
        let mut positions = vec![None; counters.hashes.len()];
        wanted.iter().zip(0..).for_each(|(index, at)| positions[usize::from(*index)] = Some(at));
        Self::Many(positions)
    }
}

impl DayTallies {
    /// Passes the tallies of the wanted values, each with its position among those.
    pub fn each_of(&self, wanted: &WantedValues<'_>, mut see: impl FnMut(usize, Tally)) {
        match wanted {
            WantedValues::Few(wanted) => {
                for (position, index) in wanted.iter().enumerate() {
                    self.indexes
                        .binary_search(index)
                        .into_iter()
                        .for_each(|at| see(position, self.tally(at)));
                }
            }
            WantedValues::Many(positions) => {
                for (at, index) in self.indexes.iter().enumerate() {
                    if let Some(position) = positions[usize::from(*index)] {
                        see(position.into(), self.tally(at));
                    }
                }
            }
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (ValueIndex, u64)> {
        self.indexes.iter().copied().zip(self.counts.iter().copied())
    }

    pub fn tallies(&self) -> impl Iterator<Item = (ValueIndex, Tally)> {
        self.indexes.iter().enumerate().map(|(index, value_index)| (*value_index, self.tally(index)))
    }

    fn tally(&self, index: usize) -> Tally {
        let values = match &self.values[index] {
            PackedValues::None => None,
            PackedValues::One(value) => Some((*value).into()),
            PackedValues::Many(values) => Some(**values),
        };
        Tally { count: self.counts[index], values }
    }

    fn plus(&self, sorted: Vec<(ValueIndex, Tally)>) -> Self {
        let most = self.indexes.len() + sorted.len();
        let mut sum = Self {
            indexes: Vec::with_capacity(most),
            counts: Vec::with_capacity(most),
            values: Vec::with_capacity(most),
        };
        for pair in self.tallies().merge_join_by(sorted, |old, new| old.0.cmp(&new.0)) {
            let (value_index, tally) =
                pair.reduce(|(value_index, old), (_, new)| (value_index, [old, new].into_iter().sum()));
            sum.indexes.push(value_index);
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
            + self.indexes.len() * size_of::<(ValueIndex, u64, PackedValues)>()
            + boxed * size_of::<Values>()
    }
}
