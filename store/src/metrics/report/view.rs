//! Which of a segment set's values a question is about.

use std::collections::BTreeMap;

use allot_model::{MetricDefinition, SetKey, refuse};
use itertools::Itertools;

use super::CountUsers;
use crate::Result;
use crate::metrics::layout::{Sheet, Split, ValueHash, combination_name, combination_values};

/// Segment names and the values that they must have.
pub type Conditions = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct SegmentView {
    set: SetKey,
    /// For each of the set's segments, the value that it must have, if any.
    wanted: Vec<Option<String>>,
    /// The position of the segment that is broken down.
    by: Option<usize>,
    keeps_users: bool,
}

impl SegmentView {
    /// One for each segment set that can answer the question, smallest first. There is at least one.
    pub fn fitting(
        metric: &MetricDefinition,
        conditions: &Conditions,
        by: Option<&str>,
    ) -> Result<Vec<Self>> {
        let asked = conditions.keys().map(String::as_str).chain(by).sorted().dedup().collect_vec();
        if let Some(unknown) = asked.iter().find(|segment| metric.position(segment).is_none()) {
            return Err(metric.lacks(unknown).into());
        }
        let sets = metric.segment_sets();
        let names =
            |positions: &[usize]| positions.iter().map(|at| metric.segments[*at].as_str()).collect_vec();
        let fitting = sets.iter().filter(|set| asked.iter().all(|name| names(&set.segments).contains(name)));
        let views = fitting.sorted_by_key(|set| (set.segments.len(), set.key)).map(|set| {
            let names = names(&set.segments);
            Self {
                set: set.key,
                wanted: names.iter().map(|name| conditions.get(*name).cloned()).collect(),
                by: names.iter().position(|name| Some(*name) == by),
                keeps_users: set.users,
            }
        });
        // A combination leaves out the events that have only one of its segments.
        let views = views.take(if asked.len() < 2 { 1 } else { sets.len() }).collect_vec();
        if views.is_empty() {
            refuse!(
                BadInput,
                "The metric {:?} does not count {asked:?} together. Add them to its `combinations`.",
                metric.name
            );
        }
        Ok(views)
    }

    pub fn counters(&self) -> Sheet {
        Sheet::Counters(self.set)
    }

    pub fn users(&self) -> Option<Sheet> {
        self.keeps_users.then_some(Sheet::Users(self.set))
    }

    /// The sheets that its figures come from. The totals say whether users were kept throughout.
    pub fn sheets(&self, users: CountUsers) -> impl Iterator<Item = Sheet> + use<> {
        let users = self.users().filter(|_| users == CountUsers::Yes);
        users.into_iter().flat_map(|users| [users, Sheet::TOTALS]).chain([self.counters()])
    }

    /// Whether each stored value is a row of its own.
    pub fn is_plain(&self) -> bool {
        self.wanted == [None]
    }

    /// The one stored value that matches, if there can be no other.
    pub fn only(&self) -> Option<(Split, ValueHash)> {
        let name = match &self.wanted[..] {
            [] => String::new(),
            [value] => value.clone()?,
            values if values.contains(&None) => return None,
            values => combination_name(values.iter().map(Option::as_deref)),
        };
        Some((Split::of(&name), ValueHash::of(&name)))
    }

    /// The row in which a stored value counts, if it matches. With no breakdown there is one row, `""`.
    pub fn row_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        match &self.wanted[..] {
            [] | [None] => Some(name),
            [Some(wanted)] => (wanted == name).then_some(if self.by.is_some() { name } else { "" }),
            wanted => {
                let mut pairs = wanted.iter().zip(combination_values(name));
                pairs.all(|(wanted, value)| wanted.is_none() || wanted.as_deref() == value).then_some(())?;
                self.by.map_or(Some(""), |by| combination_values(name).nth(by)?)
            }
        }
    }
}
