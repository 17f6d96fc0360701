//! Which events a question about a metric is about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// One condition, as a caller gives it. All of its parts must hold.
#[derive(Clone, Debug, Default)]
pub struct SegmentCondition {
    pub segment: String,
    pub among: Option<Vec<String>>,
    pub not_among: Option<Vec<String>>,
    pub starts_with: Option<String>,
    pub is_null: Option<bool>,
}

/// Conditions that must all hold, gathered by segment.
#[derive(Clone, Debug, Default)]
pub struct SegmentFilter(BTreeMap<String, Arc<ValueTest>>);

/// What one segment's value must be. The default passes everything.
#[derive(Clone, Debug, Default)]
pub struct ValueTest {
    /// None if any value may pass.
    among: Option<BTreeSet<String>>,
    not_among: BTreeSet<String>,
    prefix: String,
    needs_value: bool,
}

impl SegmentFilter {
    /// A condition with no parts, as unset variables leave it, is dropped.
    pub fn new(conditions: impl IntoIterator<Item = SegmentCondition>) -> Self {
        let mut tests = BTreeMap::<_, ValueTest>::new();
        for SegmentCondition { segment, among, not_among, starts_with, is_null } in conditions {
            if among.is_none() && not_among.is_none() && starts_with.is_none() && is_null.is_none() {
                continue;
            }
            let test = tests.entry(segment).or_default();
            test.needs_value |= among.is_some() || starts_with.is_some() || is_null == Some(false);
            test.not_among.extend(not_among.into_iter().flatten());
            among
                .into_iter()
                .chain((is_null == Some(true)).then(Vec::new))
                .for_each(|values| test.keep(values));
            match starts_with {
                Some(prefix) if prefix.starts_with(&test.prefix) => test.prefix = prefix,
                Some(prefix) if !test.prefix.starts_with(&prefix) => test.keep(Vec::new()),
                _ => {}
            }
        }
        Self(tests.into_iter().map(|(segment, test)| (segment, test.into())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn test_of(&self, segment: &str) -> Option<Arc<ValueTest>> {
        self.0.get(segment).cloned()
    }
}

impl ValueTest {
    /// `None` stands for an event that lacks the segment.
    pub fn passes(&self, value: Option<&str>) -> bool {
        value.map_or(!self.needs_value, |value| {
            self.among.as_ref().is_none_or(|among| among.contains(value))
                && !self.not_among.contains(value)
                && value.starts_with(&self.prefix)
        })
    }

    /// All that passes, if the test lists it.
    pub fn listed(&self) -> Option<Vec<Option<&str>>> {
        let values = self.among.as_ref()?.iter().map(|value| Some(value.as_str()));
        Some(values.chain([None]).filter(|value| self.passes(*value)).collect())
    }

    fn keep(&mut self, mut values: Vec<String>) {
        values.retain(|value| self.among.as_ref().is_none_or(|among| among.contains(value)));
        self.among = Some(values.into_iter().collect());
    }
}
