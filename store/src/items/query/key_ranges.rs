//! Where in a key's slot the items of a query lie.

use allot_model::{Comparison, CompoundIndex, Condition, IndexPart, Test, key_value};
use bson::{Bson, Document, doc};
use itertools::Itertools;

use super::fit::{Fit, bounds_on, values_of};

pub(super) struct KeyRanges {
    /// Each combination of the leading values.
    starts: Vec<Vec<Bson>>,
    /// What follows a start, in the least value and past the greatest.
    from: Vec<Bson>,
    to: Vec<Bson>,
    is_unique: bool,
}

impl KeyRanges {
    pub fn new(key: &CompoundIndex, parts: &[IndexPart], fit: Fit, conjuncts: &[Condition]) -> Self {
        let leading = parts[..fit.pinned].iter().filter_map(|part| values_of(part, conjuncts));
        let starts = leading.multi_cartesian_product().collect();
        let mut ranges = Self { starts, from: Vec::new(), to: vec![Bson::MaxKey], is_unique: key.unique };
        for test in parts.get(fit.pinned).into_iter().flat_map(|part| bounds_on(part, conjuncts)) {
            match test {
                Test::Compare(Comparison::Gt, value) => ranges.from = vec![value, Bson::MaxKey],
                Test::Compare(Comparison::Gte, value) => ranges.from = vec![value],
                Test::Compare(Comparison::Lt, value) => ranges.to = vec![value],
                Test::Compare(Comparison::Lte, value) => ranges.to = vec![value, Bson::MaxKey],
                _ => {}
            }
        }
        ranges
    }

    /// Tests of the slot, of which an item passes one.
    pub fn tests(&self) -> impl Iterator<Item = Document> {
        let at = |start: &[Bson], rest: &[Bson]| key_value([start, rest].concat());
        self.starts.iter().map(move |start| doc! {"$gte": at(start, &self.from), "$lt": at(start, &self.to)})
    }

    /// What the slot holds for an item with this last value, if there is only one range.
    pub fn value(&self, last: Bson, id: Option<&Bson>) -> Bson {
        let id = id.filter(|_| self.is_unique && last == Bson::Null).cloned();
        key_value(self.starts.concat().into_iter().chain([last]).chain(id))
    }

    /// A unique slot's index has no ids, and needs none to settle ties.
    pub fn needs_id(&self) -> bool {
        !self.is_unique
    }
}
