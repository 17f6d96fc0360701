//! What a filter on a reference means. A test of `_id` is one of the stored ids, as if they were strings.
//! Anything else is about the items that they name.

use super::condition::Test;
use super::unresolved::{Filter, Reference};
use crate::item::{Column, Place};

pub(super) struct ReferenceField<'a> {
    pub column: Column,
    pub target: &'a str,
    /// Some items of the target are hidden from the caller, and so their ids must be too.
    pub hides_ids: bool,
}

impl ReferenceField<'_> {
    /// Turns a condition on the target's items into one on the items that refer to them.
    pub fn follow(&self, condition: Filter) -> Filter {
        match condition {
            condition if is_on_id(&condition) => self.on_ids(condition),
            Filter::Any(parts) => Filter::Any(parts.into_iter().map(|it| self.follow(it)).collect()),
            Filter::All(mut parts) if parts.len() == 1 => self.follow(parts.remove(0)),
            Filter::All(parts) => {
                let (on_id, mut others): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_on_id);
                let ids = Vec::from_iter(on_id.iter().map(|part| self.on_ids(part.clone())));
                // One of the items must meet the tests of `_id` as well as the others.
                others.extend(on_id);
                Filter::all(ids.into_iter().chain([self.refers(Filter::All(others))]))
            }
            condition => self.refers(condition),
        }
    }

    fn on_ids(&self, condition: Filter) -> Filter {
        let each = |parts: Vec<Filter>| parts.into_iter().map(|part| self.on_ids(part));
        match condition {
            Filter::All(parts) => Filter::all(each(parts)),
            Filter::Any(parts) => Filter::Any(each(parts).collect()),
            Filter::Not(inner) => self.on_ids(*inner).negated(),
            Filter::Test(_, test) if !self.hides_ids || matches!(test, Test::IsNull) => {
                Filter::Test(self.column.clone(), test)
            }
            condition => self.refers(condition),
        }
    }

    fn refers(&self, condition: Filter) -> Filter {
        Filter::Refers(Reference {
            near: self.column.clone(),
            target: self.target.to_owned(),
            far: Column::ID,
            filter: condition.into(),
        })
    }
}

fn is_on_id(condition: &Filter) -> bool {
    match condition {
        Filter::All(parts) | Filter::Any(parts) => parts.iter().all(is_on_id),
        Filter::Not(inner) => is_on_id(inner),
        Filter::Test(column, _) => column.place == Place::Id,
        Filter::Refers(..) => false,
    }
}
