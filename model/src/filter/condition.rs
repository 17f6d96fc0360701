//! A condition on items, and whether an item in memory meets it.

use std::cmp::Ordering;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use bson::{Bson, RawBsonRef};
use regex::{Regex, RegexBuilder};

use super::operands::Operands;
use crate::item::{Cell, Column, Row, value};

/// `R` is a test on another collection's items. By default there can be none, and only then can it be run.
#[derive(Clone, Debug)]
pub enum Condition<R = Infallible> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    /// On a list, a test passes if it does for any element.
    Test(Column, Test),
    Refers(R),
}

#[derive(Clone, Debug)]
pub enum Test {
    IsNull,
    In(Operands),
    Compare(Comparison, Bson),
    Text(Arc<Pattern>),
    /// Tests what lies under these escaped keys of a JSON value.
    Json(Vec<String>, Box<Test>),
    /// One value, or one element of a list, passes all of these.
    Together(Vec<Test>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Gt,
    Gte,
    Lt,
    Lte,
}

/// Literal text to find in any letter case, spelled so that MongoDB and the regex crate read it alike.
#[derive(Debug)]
pub struct Pattern {
    pub source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl<R> Default for Condition<R> {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}

impl<R> Condition<R> {
    pub const NOTHING: Self = Self::Any(Vec::new());

    pub fn equals(column: Column, value: impl Into<Bson>) -> Self {
        Self::Test(column, Test::In([value.into()].into()))
    }

    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::All(conditions.into_iter().flat_map(Self::into_conjuncts).collect())
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn into_conjuncts(self) -> Vec<Self> {
        match self {
            Self::All(conjuncts) => conjuncts,
            single => vec![single],
        }
    }

    pub fn is_everything(&self) -> bool {
        matches!(self, Self::All(conjuncts) if conjuncts.is_empty())
    }
}

impl Condition {
    /// Conditions that all hold where this one does, each as simple as can be, for choosing an index.
    pub fn into_simplest(self) -> Vec<Self> {
        let mut simplest = Vec::new();
        for conjunct in self.into_conjuncts() {
            if let Self::Test(column, Test::Together(tests)) = &conjunct {
                simplest.extend(tests.iter().map(|test| Self::Test(column.clone(), test.clone())));
                if !column.list {
                    continue;
                }
            }
            simplest.push(conjunct);
        }
        simplest
    }

    pub fn matches(&self, row: &Row<'_>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(row)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(row)),
            Self::Not(inner) => !inner.matches(row),
            Self::Test(column, test) => match row.cell(column) {
                Some(cell) if column.list => Cell::elements(cell).any(|element| test.passes(Some(element))),
                cell => test.passes(cell.map(|cell| cell.stored)),
            },
            Self::Refers(never) => match *never {},
        }
    }
}

impl<R> Condition<R> {
    /// Roughly the bytes that its text patterns take once they have been used in memory.
    pub fn pattern_bytes(&self) -> usize {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::pattern_bytes).sum(),
            Self::Not(inner) => inner.pattern_bytes(),
            Self::Test(_, test) => test.pattern_bytes(),
            Self::Refers(_) => 0,
        }
    }
}

impl Test {
    fn pattern_bytes(&self) -> usize {
        match self {
            Self::Text(pattern) => (16 << 10) + 256 * pattern.source.len(),
            Self::Together(tests) => tests.iter().map(Self::pattern_bytes).sum(),
            _ => 0,
        }
    }

    pub fn passes(&self, value: Option<RawBsonRef<'_>>) -> bool {
        let against = |operand| value::compare(value?, value::as_raw(operand));
        match self {
            Self::IsNull => matches!(value, None | Some(RawBsonRef::Null)),
            Self::In(operands) => value.is_some_and(|value| operands.holds(value)),
            Self::Compare(comparison, operand) => {
                against(operand).is_some_and(|order| comparison.admits(order))
            }
            Self::Text(pattern) => value.and_then(RawBsonRef::as_str).is_some_and(|text| pattern.finds(text)),
            Self::Together(tests) => tests.iter().all(|test| test.passes(value)),
            Self::Json(path, test) => {
                test.passes(path.iter().fold(value, |value, key| value?.as_document()?.get(key).ok()?))
            }
        }
    }
}

impl Comparison {
    fn admits(self, order: Ordering) -> bool {
        match self {
            Self::Gt => order.is_gt(),
            Self::Gte => order.is_ge(),
            Self::Lt => order.is_lt(),
            Self::Lte => order.is_le(),
        }
    }

    pub fn operator(self) -> &'static str {
        match self {
            Self::Gt => "$gt",
            Self::Gte => "$gte",
            Self::Lt => "$lt",
            Self::Lte => "$lte",
        }
    }
}

impl Pattern {
    pub fn new(anchor_before: &str, text: &str, anchor_after: &str) -> Arc<Self> {
        let literal = text.chars().map(|c| match c.is_ascii() && !c.is_ascii_alphanumeric() {
            true => format!("\\x{:02x}", c as u8),
            false => c.to_string(),
        });
        let source = format!("{anchor_before}{}{anchor_after}", String::from_iter(literal));
        Arc::new(Self { source, compiled: OnceLock::new() })
    }

    fn finds(&self, text: &str) -> bool {
        let compiled =
            self.compiled.get_or_init(|| RegexBuilder::new(&self.source).case_insensitive(true).build().ok());
        compiled.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}
