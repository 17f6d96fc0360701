//! What a site's metrics count, and who may use them.

use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::field::is_default;
use super::{DefinitionLimits, TrafficMetric, input::Setting};
use crate::calendar::Month;
use crate::caller::{Access, Database};
use crate::decimal::Decimal;
use crate::limits::Limits;
use crate::{Error, Result, error, quoted, refuse};

const MAX_MONTHS_KEPT: i32 = 1200;

/// A site's metrics, in the order of their creation.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricDefinitions {
    defined: Vec<Arc<MetricDefinition>>,
    last_key: u32,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricDefinition {
    /// Stands for the metric in ids, and is never given to another.
    pub key: u32,
    pub name: String,
    pub segments: Vec<String>,
    pub combinations: Vec<Vec<String>>,
    pub users_by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub users_by_combination: bool,
    pub record: Access,
    pub read: Access,
    pub min_value: Option<Decimal>,
    pub max_value: Option<Decimal>,
    pub keep_months: Option<i32>,
    /// Only the sandbox has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft: bool,
    /// Only `/collect` writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<TrafficMetric>,
    /// An earlier, shorter `keep_months` let the months before this one be erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased_before: Option<Month>,
    /// Every segment set that the metric has ever had, as sorted names. A set's position is its key, so one that is
    /// dropped and declared again keeps its history.
    sets: Vec<Vec<String>>,
}

/// Segments whose values are counted together.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct SegmentSet {
    pub key: SetKey,
    /// Positions in the metric's `segments`, in the order of the segments' names.
    pub segments: Vec<usize>,
    /// False only in what a fold puts back into the inbox for a sheet of users.
    pub counters: bool,
    pub users: bool,
}

/// A metric's number for a set of segments, never given to another set.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct SetKey(pub u32);

impl SetKey {
    pub const EMPTY: Self = Self(0);

    /// Counts the events that this set leaves out: those without its one segment, or with fewer than two of several.
    pub fn rest(self) -> Self {
        Self(self.0 | 1 << 31)
    }
}

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default)]
pub struct MetricChange {
    pub name: String,
    pub segments: Option<Vec<String>>,
    pub combinations: Option<Vec<Vec<String>>>,
    pub users_by: Option<Vec<String>>,
    pub users_by_combination: Option<bool>,
    pub record: Option<Access>,
    pub read: Option<Access>,
    pub min_value: Setting<Decimal>,
    pub max_value: Setting<Decimal>,
    pub keep_months: Setting<i32>,
}

impl MetricDefinitions {
    pub(super) fn as_slice(&self) -> &[Arc<MetricDefinition>] {
        &self.defined
    }

    pub(super) fn retain(&mut self, keeps: impl Fn(&MetricDefinition) -> bool) {
        self.defined.retain(|metric| keeps(metric));
    }

    pub fn get_in(&self, database: Database, name: &str) -> Option<&Arc<MetricDefinition>> {
        self.get(name).filter(|metric| database == Database::Sandbox || !metric.draft)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<MetricDefinition>> {
        self.defined.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<MetricDefinition>> {
        self.iter().find(|metric| metric.name == name)
    }

    /// The metric as a change by a token for `database` would leave it, checked but not yet [put](Self::put).
    pub fn planned(
        &self,
        change: MetricChange,
        database: Database,
        allowed: DefinitionLimits<'_>,
    ) -> Result<MetricDefinition> {
        let limits = allowed.limits;
        let old = match self.get(&change.name) {
            // It takes the draft's place, and its figures in the sandbox, but nothing that the sandbox has allowed.
            Some(old) if old.draft && database == Database::Live => MetricDefinition {
                key: old.key,
                name: change.name,
                sets: old.sets.clone(),
                ..Default::default()
            },
            Some(old) => MetricDefinition::clone(old),
            None if self.defined.len() >= limits.max_metrics => {
                refuse!(
                    LimitExceeded,
                    "A site has at most {} metrics. Remove one first.",
                    limits.max_metrics
                );
            }
            None => {
                let (key, totals) = (self.last_key + 1, Vec::new());
                let draft = database == Database::Sandbox && allowed.is_upgraded;
                MetricDefinition { key, name: change.name, sets: vec![totals], draft, ..Default::default() }
            }
        };
        let mut new = MetricDefinition {
            segments: change.segments.unwrap_or(old.segments),
            combinations: change.combinations.unwrap_or(old.combinations),
            users_by: change.users_by.unwrap_or(old.users_by),
            users_by_combination: change.users_by_combination.unwrap_or(old.users_by_combination),
            record: change.record.unwrap_or(old.record),
            read: change.read.unwrap_or(old.read),
            min_value: change.min_value.unwrap_or(old.min_value),
            max_value: change.max_value.unwrap_or(old.max_value),
            keep_months: change.keep_months.unwrap_or(old.keep_months),
            ..old
        };
        if let Some(needed) = new.traffic.map(TrafficMetric::segments) {
            if !new.segments.iter().sorted().eq(needed.iter().sorted()) {
                refuse!(
                    BadInput,
                    "{} counts the site's traffic, so its segments stay {needed:?}.",
                    quoted(&new.name)
                );
            }
            new.segments = needed;
        }
        new.check_segments(limits)?;
        new.check_rules()?;
        let unkeyed = new.declared_sets().filter(|set| new.key_of(set).is_none());
        let unkeyed = unkeyed.map(|set| set.into_iter().cloned().collect()).collect_vec();
        new.sets.extend(unkeyed);
        Ok(new)
    }

    pub fn put(&mut self, metric: MetricDefinition) -> Arc<MetricDefinition> {
        let metric = Arc::new(metric);
        self.last_key = self.last_key.max(metric.key);
        match self.defined.iter_mut().find(|old| old.key == metric.key) {
            Some(old) => *old = metric.clone(),
            None => self.defined.push(metric.clone()),
        }
        metric
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Arc<MetricDefinition>> {
        let position = self.iter().position(|metric| metric.name == name)?;
        Some(self.defined.remove(position))
    }
}

impl MetricDefinition {
    /// Remembers the months that its former self has let go, if it keeps more of them.
    pub fn succeeding(mut self, former: &Self, today: Date) -> Self {
        if former.oldest_kept(today) > self.oldest_kept(today) {
            self.erased_before = self.erased_before.max(former.oldest_kept(today));
        }
        self
    }

    pub(super) fn written_by_collect(self, which: TrafficMetric) -> Self {
        Self { traffic: Some(which), ..self }
    }

    pub fn position(&self, segment: &str) -> Option<usize> {
        self.segments.iter().position(|known| known == segment)
    }

    pub fn lacks(&self, segment: &str) -> Error {
        error!(
            BadInput,
            "The metric {} has no segment {}. An admin can add it to the metric's `segments`.",
            quoted(&self.name),
            quoted(segment)
        )
    }

    pub fn oldest_kept(&self, today: Date) -> Option<Month> {
        self.keep_months.map(|months| Month::of(today).plus(-months))
    }

    /// The sets in which an event counts today: the totals, each segment and each combination.
    pub fn segment_sets(&self) -> Vec<SegmentSet> {
        let resolve = |names: Vec<&String>| {
            Some(SegmentSet {
                key: self.key_of(&names)?,
                segments: names.iter().filter_map(|name| self.position(name)).collect(),
                counters: true,
                users: match names[..] {
                    [] => true,
                    [only] => self.users_by.contains(only),
                    _ => self.users_by_combination,
                },
            })
        };
        self.declared_sets().filter_map(resolve).collect()
    }

    fn declared_sets(&self) -> impl Iterator<Item = Vec<&String>> {
        let singles = self.segments.iter().map(|segment| vec![segment]);
        let combinations = self.combinations.iter().map(|names| names.iter().sorted().collect());
        [Vec::new()].into_iter().chain(singles).chain(combinations)
    }

    fn key_of(&self, names: &[&String]) -> Option<SetKey> {
        let position = self.sets.iter().position(|set| set.iter().eq(names.iter().copied()))?;
        Some(SetKey(position as u32))
    }

    fn check_segments(&self, limits: &Limits) -> Result<()> {
        let Limits { max_segments: most, max_name_bytes: name_bytes, .. } = *limits;
        for name in self.segments.iter().chain([&self.name]) {
            if name.is_empty() {
                refuse!(BadInput, "A metric or a segment has an empty name. Give it one.");
            }
            if name.len() > name_bytes {
                refuse!(
                    LimitExceeded,
                    "The name of a metric or a segment has {} bytes, and the limit is {name_bytes}. Shorten it.",
                    name.len()
                );
            }
        }
        for (what, count) in [("segments", self.segments.len()), ("combinations", self.combinations.len())] {
            if count > most {
                refuse!(
                    LimitExceeded,
                    "The metric {:?} would have {count} {what}, and the limit is {most}. Use fewer.",
                    self.name
                );
            }
        }
        let combinations = self.combinations.iter().map(|names| ("combinations", names));
        for (list, names) in combinations.chain([("segments", &self.segments), ("usersBy", &self.users_by)]) {
            if let Some(name) = names.iter().find(|name| self.position(name).is_none()) {
                refuse!(
                    BadInput,
                    "`{list}` names {}, which is not among the metric's `segments`. Change one or the other.",
                    quoted(name)
                );
            }
            if let Some(name) = names.iter().duplicates().next() {
                refuse!(BadInput, "`{list}` names {name:?} twice. Name it once.");
            }
        }
        if let Some(names) = self.combinations.iter().find(|names| names.len() < 2) {
            refuse!(BadInput, "The combination {names:?} needs two or more segments.");
        }
        match self.declared_sets().duplicates().next() {
            Some(names) => Err(error!(BadInput, "`combinations` has {names:?} twice. List it once.")),
            None => Ok(()),
        }
    }

    fn check_rules(&self) -> Result<()> {
        if [self.record, self.read].contains(&Access::Owner) {
            refuse!(BadInput, "Events have no owner. Use ANYONE, MEMBER or ADMIN for a metric.");
        }
        if let (Some(min), Some(max)) = (&self.min_value, &self.max_value)
            && min > max
        {
            refuse!(BadInput, "`minValue` {min} is above `maxValue` {max}. Swap them.");
        }
        match self.keep_months {
            None | Some(1..=MAX_MONTHS_KEPT) => Ok(()),
            Some(months) => Err(error!(
                BadInput,
                "`keepMonths` is {months}. Give 1 to {MAX_MONTHS_KEPT}, or null to keep every month."
            )),
        }
    }
}
