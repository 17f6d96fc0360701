//! Chooses the index for a query, and phrases the query so that MongoDB reads little of it.
//!
//! The index is hinted wherever MongoDB allows: its plan cache is shared by sites whose data differs.

use allot_model::{
    Column, Condition, CustomIndex, Direction, IndexSlot, Order, Place, Position, Prefix, Test, pair,
};
use bson::{Bson, Document, doc};

use super::compile::{all, compile, compile_test, one_of};
use super::fit::Fit;
use crate::{items::partition::Partition, mongo::indexes};

enum Index<'a> {
    Key,
    Age,
    Pair,
    /// The slot that holds copies of this column.
    Slot(IndexSlot, Column),
    Custom(&'a CustomIndex, Fit),
}

pub(crate) struct IndexPlan<'a> {
    prefix: Prefix<'a>,
    index: Index<'a>,
    /// Conditions that the index answers.
    bounds: Vec<Document>,
    /// Whether the bounds are one range of the index, rather than several.
    is_one_range: bool,
    /// Conditions that each item in those bounds is tested for.
    rest: Document,
}

impl<'a> IndexPlan<'a> {
    pub fn choose(partition: &'a Partition, condition: Condition, order: Option<&Order>) -> Self {
        let conjuncts = condition.into_simplest();
        let tested = |wanted: fn(&Column, &Test) -> bool| {
            conjuncts.iter().find_map(|conjunct| match conjunct {
                Condition::Test(column, test) if wanted(column, test) => Some(column),
                _ => None,
            })
        };
        let leading = order.map(|order| &order.keys[0].0);
        // From what narrows most to what narrows least, as far as can be told without statistics.
        let pinned = |pinned| move |column| (column, Fit { pinned, ..Fit::default() });
        let bounded = |column| (column, Fit { is_bounded: true, ..Fit::default() });
        let built_in = tested(|column, test| column.place == Place::Id && matches!(test, Test::In(_)))
            .or_else(|| {
                tested(|column, test| {
                    matches!((column.slot, test), (Some(IndexSlot::Unique(_)), Test::In(_)))
                })
            })
            .map(pinned(usize::MAX))
            .or_else(|| {
                tested(|column, test| column.paired && matches!(test, Test::In(_)))
                    .or_else(|| tested(|column, test| column.slot.is_some() && matches!(test, Test::In(_))))
                    .map(pinned(1))
            })
            .or_else(|| {
                leading
                    .filter(|column| matches!(column.slot, Some(IndexSlot::Sorted(_))))
                    .or_else(|| {
                        tested(|column, test| column.slot.is_some() && matches!(test, Test::Compare(..)))
                    })
                    .or_else(|| leading.filter(|column| column.place == Place::Id))
                    .map(bounded)
            });
        let (column, to_beat) = built_in.unzip();
        let custom =
            partition.collection.indexes.iter().map(|index| (index, Fit::of(index, &conjuncts, order)));
        let custom = custom.max_by_key(|(_, fit)| *fit).filter(|(_, fit)| *fit > to_beat.unwrap_or_default());
        let index = match column {
            Some(column) if column.place == Place::Id => Index::Key,
            Some(column @ Column { slot: Some(slot), .. }) => Index::Slot(*slot, column.clone()),
            Some(_) => Index::Pair,
            None => Index::Age,
        };
        let index = custom.map_or(index, |(custom, fit)| Index::Custom(custom, fit));
        Self::new(partition.prefix(), index, conjuncts, false)
    }

    /// Uses the index of pairs. The caller adds the pair itself to the filter.
    pub fn by_pair(prefix: Prefix<'a>, condition: Condition) -> Self {
        Self::new(prefix, Index::Pair, condition.into_simplest(), true)
    }

    fn new(prefix: Prefix<'a>, index: Index<'a>, conjuncts: Vec<Condition>, mut has_pair: bool) -> Self {
        let mut plan = Self { prefix, index, bounds: Vec::new(), is_one_range: true, rest: Document::new() };
        let mut rest = Vec::new();
        for conjunct in conjuncts {
            let bound = match (&plan.index, &conjunct) {
                (Index::Key, Condition::Test(Column { place: Place::Id, .. }, Test::In(ids))) => {
                    Some(doc! {"_id": one_of(ids.iter().map(|id| prefix.key(id).into()).collect())})
                }
                (Index::Pair, Condition::Test(column, Test::In(values))) if column.paired && !has_pair => {
                    has_pair = true;
                    let pairs = values.iter().map(|value| pair(column.pair_key(), value.clone()).into());
                    Some(doc! {indexes::BY_PAIR: one_of(pairs.collect())})
                }
                (_, Condition::Test(column, test @ (Test::In(_) | Test::Compare(..))))
                    if plan.covers(column) =>
                {
                    Some(compile_test(test, &plan.path(column), false))
                }
                _ => None,
            };
            match bound {
                Some(bound) => {
                    plan.is_one_range &=
                        !matches!(&conjunct, Condition::Test(_, Test::In(all)) if all.len() != 1);
                    plan.bounds.push(bound);
                }
                None => rest.push(conjunct),
            }
        }
        plan.rest = compile(&Condition::All(rest));
        plan
    }

    /// Whether the index orders items by this column.
    fn covers(&self, column: &Column) -> bool {
        match &self.index {
            Index::Key => false,
            Index::Age | Index::Pair => column.place == Place::Created,
            Index::Slot(_, indexed) => indexed == column,
            Index::Custom(custom, _) => custom.keys.iter().any(|(path, _)| *path == column.path()),
        }
    }

    fn is_in_order(&self, order: &Order) -> bool {
        match &self.index {
            Index::Custom(_, fit) => fit.is_ordered,
            _ => order.keys.len() == 2 && self.covers(&order.keys[0].0),
        }
    }

    fn path(&self, column: &Column) -> String {
        match &self.index {
            Index::Key if column.place == Place::Id => "_id".into(),
            Index::Slot(slot, indexed) if indexed == column => slot.to_string(),
            _ => column.path().into_owned(),
        }
    }

    pub fn hint(&self) -> String {
        match &self.index {
            Index::Key => indexes::BY_KEY.into(),
            Index::Age => indexes::BY_AGE.into(),
            Index::Pair => indexes::BY_PAIR.into(),
            Index::Slot(slot, _) => slot.to_string(),
            Index::Custom(custom, _) => custom.name.clone(),
        }
    }

    /// The tenant prefix, the bounds, and the condition of the partial index unless a bound implies it.
    /// Without that condition, a hinted index would be scanned whole.
    fn within_index(&self) -> Document {
        let (prefix, required) = match self.index {
            Index::Key => (self.prefix.range(), None),
            Index::Custom(..) => (self.prefix.filter(), Some(indexes::BY_AGE.into())),
            _ => (self.prefix.filter(), Some(self.hint())),
        };
        let required =
            required.filter(|field| !self.bounds.iter().any(|bound| implies_existence(bound, field)));
        let exists = required.map(|field| doc! {field: {"$exists": true}});
        all([prefix].into_iter().chain(exists).chain(self.bounds.iter().cloned()))
    }

    pub fn filter(&self) -> Document {
        all([self.within_index(), self.rest.clone()])
    }

    /// The filter, for the items past `from` and short of `to`.
    pub fn filter_between(&self, order: &Order, from: Option<&Position>, to: Option<&Position>) -> Document {
        let short_of = to.map(|to| doc! {"$or": self.past(&order.reversed(), to)}).unwrap_or_default();
        let Some(from) = from else { return all([self.filter(), short_of]) };
        let ways = self.past(order, from);
        let within = if self.is_one_range && self.is_in_order(order) {
            // Each way is a range of the index, and MongoDB merges them in order.
            doc! {"$or": Vec::from_iter(ways.into_iter().map(|way| all([self.within_index(), way])))}
        } else {
            all([self.within_index(), doc! {"$or": ways}])
        };
        all([within, self.rest.clone(), short_of])
    }

    /// The conditions under which an item comes after a position: it equals it in the first few keys, and is past it in
    /// the next.
    fn past(&self, order: &Order, position: &Position) -> Vec<Document> {
        let (mut ways, mut equal) = (Vec::new(), Document::new());
        for ((column, direction), value) in order.keys.iter().zip(&position.0) {
            let path = self.path(column);
            let value = if path == "_id" { self.prefix.key(value).into() } else { value.clone() };
            let beyond = match (direction, &value) {
                (Direction::Asc, Bson::Null) => vec![doc! {"$ne": null}],
                (Direction::Asc, _) => vec![doc! {"$gt": &value}],
                (Direction::Desc, Bson::Null) => vec![],
                (Direction::Desc, _) if matches!(column.place, Place::Field(_)) => {
                    vec![doc! {"$lt": &value}, doc! {"$eq": null}]
                }
                (Direction::Desc, _) => vec![doc! {"$lt": &value}],
            };
            for test in beyond {
                ways.push(equal.clone().into_iter().chain([(path.clone(), test.into())]).collect());
            }
            equal.insert(path, doc! {"$eq": value});
        }
        ways
    }

    pub fn sort(&self, order: &Order) -> Document {
        order.keys.iter().map(|(column, direction)| (self.path(column), direction.sign().into())).collect()
    }
}

/// Whether MongoDB's planner can tell from a bound that the field exists, as it can from a comparison with one value.
fn implies_existence(bound: &Document, field: &str) -> bool {
    let mut operands = bound.get_document(field).into_iter().flat_map(Document::values);
    operands.any(|operand| !matches!(operand, Bson::Null | Bson::Array(_)))
}
