//! Which of a segment set's values a question is about.

use std::sync::Arc;

use allot_model::{MetricDefinition, SegmentFilter, SetKey, ValueTest, refuse};
use itertools::Itertools;

use crate::Result;
use crate::metrics::layout::{Sheet, combination_name, combination_values};

/// Up to so many values are looked up by their hashes. For more, every name is read.
const MAX_LISTED: usize = 200;

/// Each event is counted in a segment set or in its [rest](SetKey::rest).
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Side {
    Set,
    Rest,
}

#[derive(Clone, Debug)]
pub struct SegmentView {
    pub set: SetKey,
    /// One for each of the set's segments.
    tests: Vec<Option<Arc<ValueTest>>>,
    /// The position of the segment that is broken down.
    by: Option<usize>,
    pub keeps_users: bool,
    /// For a combination, the sets of its segments alone.
    pub singles: Vec<SetKey>,
}

impl SegmentView {
    /// One for each segment set that can answer the question, smallest first. There is at least one.
    pub fn fitting(metric: &MetricDefinition, filter: &SegmentFilter, by: Option<&str>) -> Result<Vec<Self>> {
        let asked = filter.segments().chain(by).sorted().dedup().collect_vec();
        let position = |segment: &&str| metric.position(segment).ok_or_else(|| metric.lacks(segment));
        let (positions, sets): (Vec<_>, _) =
            (asked.iter().map(position).try_collect()?, metric.segment_sets());
        let single = |at: &usize| sets.iter().find(|set| set.segments == [*at]).map(|set| set.key);
        let fitting = sets.iter().filter(|set| positions.iter().all(|at| set.segments.contains(at)));
        let views = fitting.sorted_by_key(|set| (set.segments.len(), set.key)).map(|set| {
            let names = || set.segments.iter().map(|at| metric.segments[*at].as_str());
            Self {
                set: set.key,
                tests: names().map(|name| filter.test_of(name)).collect(),
                by: names().position(|name| Some(name) == by),
                keeps_users: set.users,
                singles: set.segments.iter().filter(|_| set.segments.len() > 1).filter_map(single).collect(),
            }
        });
        let views = views.take(if asked.is_empty() { 1 } else { sets.len() }).collect_vec();
        if views.is_empty() {
            refuse!(
                BadInput,
                "The metric {:?} does not count {asked:?} together. Add them to its `combinations`.",
                metric.name
            );
        }
        Ok(views)
    }

    pub fn segments(&self) -> usize {
        self.tests.len()
    }

    /// The rest is needed only if an event that lacks enough of the segments can count.
    pub fn sides(&self) -> &'static [Side] {
        let is_needed =
            |at: &usize| self.by == Some(*at) || self.tests[*at].as_ref().is_some_and(|it| !it.passes(None));
        match (0..self.segments()).filter(is_needed).count() < self.segments().min(2) {
            true => &[Side::Set, Side::Rest],
            false => &[Side::Set],
        }
    }

    pub fn has_rest(&self) -> bool {
        self.sides().contains(&Side::Rest)
    }

    pub fn counters(&self, side: Side) -> Sheet {
        Sheet::Counters(self.key(side))
    }

    pub fn users(&self, side: Side) -> Sheet {
        Sheet::Users(self.key(side))
    }

    /// Whether each stored value is a row of its own.
    pub fn is_plain(&self) -> bool {
        matches!(self.tests[..], [None])
    }

    /// The names of all the values that can match, if the filter lists them.
    pub fn listed(&self) -> Option<Vec<(Side, String)>> {
        let lists: Vec<_> = self.tests.iter().map(|test| test.as_ref()?.listed()).collect::<Option<_>>()?;
        let count = lists.iter().try_fold(1, |count: usize, list| count.checked_mul(list.len()));
        count.filter(|count| *count <= MAX_LISTED)?;
        let name = |values: Vec<Option<&str>>| match values[..] {
            [Some(only)] => (Side::Set, only.to_owned()),
            _ if values.iter().flatten().count() < values.len().min(2) => {
                (Side::Rest, combination_name(values))
            }
            _ => (Side::Set, combination_name(values)),
        };
        let names = lists.into_iter().multi_cartesian_product().map(name);
        Some(names.filter(|(side, _)| self.sides().contains(side)).collect())
    }

    pub fn matches(&self, side: Side, name: &str) -> bool {
        let tested = self.tests.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let mut pairs = self.tests[..tested].iter().zip(self.values(side, name));
        pairs.all(|(test, value)| test.as_ref().is_none_or(|test| test.passes(value)))
    }

    /// The row in which a stored value counts, if any.
    pub fn row_of<'a>(&self, side: Side, name: &'a str) -> Option<&'a str> {
        self.values(side, name).nth(self.by?)?
    }

    fn values<'a>(&self, side: Side, name: &'a str) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let is_bare = side == Side::Set && self.segments() == 1;
        is_bare.then_some(Some(name)).into_iter().chain(combination_values(if is_bare { "" } else { name }))
    }

    fn key(&self, side: Side) -> SetKey {
        if side == Side::Rest { self.set.rest() } else { self.set }
    }
}
