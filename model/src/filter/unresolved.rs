//! A filter whose tests on other collections have not been looked up yet.

use bson::Bson;

use super::condition::{Condition, Test};
use crate::{Error, Result, item::Column};

/// A caller's checked filter. The default one matches everything.
pub type Filter = Condition<Reference>;

/// The column refers to an item of the collection `target` that matches `filter`.
#[derive(Clone, Debug)]
pub struct Reference {
    pub column: Column,
    pub target: String,
    pub filter: Box<Filter>,
}

impl Filter {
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
    pub fn resolve(&self, matched: impl IntoIterator<Item = Vec<Bson>>) -> Result<Condition> {
        self.resolve_from(&mut matched.into_iter())
    }

    fn resolve_from(&self, matched: &mut impl Iterator<Item = Vec<Bson>>) -> Result<Condition> {
        let mut each =
            |parts: &[Self]| parts.iter().map(|part| part.resolve_from(matched)).collect::<Result<_>>();
        Ok(match self {
            Self::All(parts) => Condition::All(each(parts)?),
            Self::Any(parts) => Condition::Any(each(parts)?),
            Self::Not(inner) => inner.resolve_from(matched)?.negated(),
            Self::Test(column, test) => Condition::Test(column.clone(), test.clone()),
            Self::Refers(Reference { column, .. }) => {
                let ids = matched.next().ok_or_else(|| Error::internal("a reference was not looked up"))?;
                Condition::Test(column.clone(), Test::In(ids.into()))
            }
        })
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
            Self::Refers(Reference { target, filter, .. }) => match &**filter {
                Self::Test(column, Test::In(ids)) if is_negated && *column == Column::ID => {
                    vec![(target, ids)]
                }
                _ => Vec::new(),
            },
            Self::Test(..) => Vec::new(),
        }
    }
}
