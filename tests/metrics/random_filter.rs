//! Random conditions on segments, and what they mean.

use itertools::Itertools;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

use super::plain_count::Event;

pub struct Filter(Vec<(&'static str, Condition)>);

enum Condition {
    In(Vec<String>),
    NotIn(Vec<String>),
    StartsWith(String),
    IsNull(bool),
}

impl Filter {
    /// Each segment comes with the number of its values.
    pub fn random(random: &mut StdRng, segments: &[(&'static str, u32)]) -> Self {
        let count = *[0, 1, 1, 1, 2, 2, 3].choose(random).unwrap();
        let condition = |_| {
            let (segment, values) = *segments.choose(random).unwrap();
            let some = (0..=random.random_range(0..values))
                .map(|_| random.random_range(0..values).to_string())
                .collect_vec();
            let condition = match random.random_range(0..7) {
                0..=1 => Condition::In(some),
                2..=4 => Condition::NotIn(some),
                5 => Condition::StartsWith(some[0][..random.random_range(0..2)].into()),
                _ => Condition::IsNull(random.random()),
            };
            (segment, condition)
        };
        Self((0..count).map(condition).collect())
    }

    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(segment, _)| *segment)
    }

    pub fn matches(&self, event: &Event) -> bool {
        self.0.iter().all(|(segment, condition)| match (condition, event.segments.get(segment)) {
            (Condition::In(values), value) => value.is_some_and(|it| values.contains(it)),
            (Condition::NotIn(values), value) => !value.is_some_and(|it| values.contains(it)),
            (Condition::StartsWith(prefix), value) => value.is_some_and(|it| it.starts_with(prefix)),
            (Condition::IsNull(is_null), value) => value.is_none() == *is_null,
        })
    }

    pub fn list(&self) -> String {
        list(&self.0)
    }

    /// With a `where` for the first condition, if that can say it.
    pub fn arguments(&self) -> String {
        match &self.0[..] {
            [(segment, Condition::In(values)), rest @ ..] if values.iter().all_equal() => {
                format!("where: {{{segment}: {:?}}}, filter: {}", values[0], list(rest))
            }
            all => format!("filter: {}", list(all)),
        }
    }
}

fn list(conditions: &[(&str, Condition)]) -> String {
    let text = |(segment, condition): &(&str, Condition)| match condition {
        Condition::In(values) => format!("{{segment: {segment:?}, in: {values:?}}}"),
        Condition::NotIn(values) => format!("{{segment: {segment:?}, notIn: {values:?}}}"),
        Condition::StartsWith(prefix) => format!("{{segment: {segment:?}, startsWith: {prefix:?}}}"),
        Condition::IsNull(is_null) => format!("{{segment: {segment:?}, isNull: {is_null}}}"),
    };
    format!("[{}]", conditions.iter().map(text).join(" "))
}
