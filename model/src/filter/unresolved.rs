//! A filter whose tests on other collections have not been looked up yet.

use bson::Bson;

use super::condition::{Condition, Test};
use super::operands::Operands;
use crate::item::{Column, value};
use crate::{Error, Result};

/// A caller's checked filter. The default one matches everything.
pub type Filter = Condition<Reference>;

/// Some item of the collection `target` matches `filter`, and has in its column `far` an id that this item has in `near`.
/// One of the two is `_id`, and the other a reference.
#[derive(Clone, Debug)]
pub struct Reference {
    pub near: Column,
    pub target: String,
    pub far: Column,
    pub filter: Box<Filter>,
}

/// The ids in a [`Reference`]'s `near` with which an item passes it.
pub struct Matched {
    pub ids: Vec<Bson>,
    /// If only some ids were looked up, those.
    pub among: Option<Vec<Bson>>,
}

impl Matched {
    /// A write may have brought an id that was not looked up. That must not make an item match, even under `_not`.
    fn test(self, is_negated: bool) -> Test {
        let ids = Operands::from(self.ids);
        match self.among.filter(|_| is_negated) {
            Some(among) => Test::Outside(among.into_iter().filter(|id| !ids.holds(value::as_raw(id))).into()),
            None => Test::In(ids),
        }
    }
}

impl Filter {
    /// What every matching item meets, as far as that needs no lookup.
    pub fn without_references(&self) -> Condition {
        match self {
            Self::All(conjuncts) => Condition::all(conjuncts.iter().map(Self::without_references)),
            other if other.references().is_empty() => other.resolve([]).unwrap_or_default(),
            _ => Condition::default(),
        }
    }

    /// The references that lie inside no other.
    pub fn references(&self) -> Vec<&Reference> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::references).collect(),
            Self::Not(inner) => inner.references(),
            Self::Test(..) => Vec::new(),
            Self::Refers(reference) => vec![reference],
        }
    }

    /// `matched` has the ids that match each of [`Self::references`], in that order.
    pub fn resolve(&self, matched: impl IntoIterator<Item = Matched>) -> Result<Condition> {
        self.resolve_from(&mut matched.into_iter(), false)
    }

    fn resolve_from(
        &self,
        matched: &mut impl Iterator<Item = Matched>,
        is_negated: bool,
    ) -> Result<Condition> {
        let mut each = |parts: &[Self]| {
            parts.iter().map(|part| part.resolve_from(matched, is_negated)).collect::<Result<_>>()
        };
        Ok(match self {
            Self::All(parts) => Condition::All(each(parts)?),
            Self::Any(parts) => Condition::Any(each(parts)?),
            Self::Not(inner) => inner.resolve_from(matched, !is_negated)?.negated(),
            Self::Test(column, test) => Condition::Test(column.clone(), test.clone()),
            Self::Refers(Reference { near, .. }) => {
                let ids = matched.next().ok_or_else(|| Error::internal("a reference was not looked up"))?;
                Condition::Test(near.clone(), ids.test(is_negated))
            }
        })
    }

    /// Whether it tests a reverse reference of its own items.
    pub fn has_reverse(&self) -> bool {
        self.references().iter().any(|reference| reference.far != Column::ID)
    }

    /// The names of the collections that it reads through references, at any depth.
    pub fn targets(&self) -> Vec<&str> {
        self.references()
            .into_iter()
            .flat_map(|it| [vec![it.target.as_str()], it.filter.targets()].concat())
            .collect()
    }

    /// The ids by which the filter excludes items through a reference, each list with the name of its collection.
    pub fn excluding_ids(&self, is_negated: bool) -> Vec<(&str, &[Bson])> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(|it| it.excluding_ids(is_negated)).collect()
            }
            Self::Not(inner) => inner.excluding_ids(!is_negated),
            Self::Refers(Reference { target, far, filter, .. }) => match &**filter {
                Self::Test(column, Test::In(ids)) if is_negated && *column == Column::ID && far == column => {
                    vec![(target, ids)]
                }
                _ => Vec::new(),
            },
            Self::Test(..) => Vec::new(),
        }
    }
}
