//! What a filter on a reference means. A test of `_id` is one of the stored ids, as if they were strings.
//! Anything else is about the items that they name.

use super::filter::{Condition, Test};
use crate::items::{Column, column::Place};

pub(super) struct Reference<'a> {
    pub column: Column,
    pub target: &'a str,
    /// Some items of the target are hidden from the caller, and so their ids must be too.
    pub hides_ids: bool,
}

impl Reference<'_> {
    /// Turns a condition on the target's items into one on the items that refer to them.
    pub fn follow(&self, condition: Condition) -> Condition {
        match condition {
            condition if is_on_id(&condition) => self.on_ids(condition),
            Condition::Any(parts) => Condition::Any(parts.into_iter().map(|it| self.follow(it)).collect()),
            Condition::All(mut parts) if parts.len() == 1 => self.follow(parts.remove(0)),
            Condition::All(parts) => {
                let (on_id, mut others): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_on_id);
                let ids = Vec::from_iter(on_id.iter().map(|part| self.on_ids(part.clone())));
                // One of the items must meet the tests of `_id` as well as the others.
                others.extend(on_id);
                Condition::all(ids.into_iter().chain([self.refers(Condition::All(others))]))
            }
            condition => self.refers(condition),
        }
    }

    fn on_ids(&self, condition: Condition) -> Condition {
        let each = |parts: Vec<Condition>| parts.into_iter().map(|part| self.on_ids(part));
        match condition {
            Condition::All(parts) => Condition::all(each(parts)),
            Condition::Any(parts) => Condition::Any(each(parts).collect()),
            Condition::Not(inner) => self.on_ids(*inner).negated(),
            Condition::Test(_, test) if !self.hides_ids || matches!(test, Test::IsNull) => {
                Condition::Test(self.column.clone(), test)
            }
            condition => self.refers(condition),
        }
    }

    fn refers(&self, condition: Condition) -> Condition {
        Condition::Refers(self.column.clone(), self.target.to_owned(), Box::new(condition))
    }
}

fn is_on_id(condition: &Condition) -> bool {
    match condition {
        Condition::All(parts) | Condition::Any(parts) => parts.iter().all(is_on_id),
        Condition::Not(inner) => is_on_id(inner),
        Condition::Test(column, _) => column.place == Place::Id,
        Condition::Refers(..) => false,
    }
}
