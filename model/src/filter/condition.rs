//! A condition on items, and whether an item in memory meets it.

use std::cmp::Ordering;
use std::convert::Infallible;
use std::sync::Arc;

use bson::{Bson, RawBsonRef};

use super::operands::Operands;
use crate::item::{Cell, Column, Row, value};
use crate::text::{Form, Needle};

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
    /// A value that is none of these. It is not the opposite of `In` for a null, or for a list.
    Outside(Operands),
    Compare(Comparison, Bson),
    Text(Arc<Needle>),
    /// Tests another form of a text. The operands are in that form too.
    Of(Form, Box<Test>),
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

    /// Leaves out what can be left out, so that a lone condition can choose an index.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut possible = Vec::from_iter(conditions.into_iter().filter(|it| !it.is_nothing()));
        match possible.len() {
            _ if possible.iter().any(Self::is_everything) => Self::default(),
            1 => possible.remove(0),
            _ => Self::Any(possible),
        }
    }

    pub fn is_nothing(&self) -> bool {
        match self {
            Self::All(conjuncts) => conjuncts.iter().any(Self::is_nothing),
            other => matches!(other, Self::Any(options) if options.is_empty()),
        }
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
    /// Roughly the bytes that the texts which it looks for take.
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
            Self::Text(needle) => 2 * needle.regex.len(),
            Self::Together(tests) => tests.iter().map(Self::pattern_bytes).sum(),
            _ => 0,
        }
    }

    /// This test, made of another form of the value.
    pub fn of(self, form: &Form) -> Self {
        if *form == Form::Value { self } else { Self::Of(form.clone(), self.into()) }
    }

    /// The reverse of [`Self::of`].
    pub fn form_and_test(&self) -> (&Form, &Self) {
        if let Self::Of(form, test) = self { (form, test) } else { (&Form::Value, self) }
    }

    /// An `In` or a `Compare` that the value passes in a form if it passes this test, by which an index of that form can
    /// be read.
    pub fn bound_in(&self, form: &Form) -> Option<Self> {
        match self.form_and_test() {
            (own, test @ (Self::In(_) | Self::Compare(..))) if own == form => Some(test.clone()),
            (Form::Value, Self::In(values)) => Some(Self::In(values.iter().map(|it| form.of(it)).into())),
            _ => None,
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
            Self::Outside(operands) => value.is_some_and(|value| !operands.holds(value)),
            Self::Text(needle) => value.and_then(RawBsonRef::as_str).is_some_and(|text| needle.is_in(text)),
            Self::Of(form, test) => {
                let text = value.and_then(RawBsonRef::as_str).map(|text| form.of_text(text));
                test.passes(text.as_deref().map(RawBsonRef::String))
            }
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
