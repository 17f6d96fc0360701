//! Chooses the index for a query, and phrases the query so that MongoDB reads little of it.
//!
//! The index is hinted wherever MongoDB allows: its plan cache is shared by sites whose data differs.

use allot_model::{
    Column, Condition, Direction, FieldType, Form, IndexPart, IndexSlot, Order, Place, Position, Prefix,
    Test, pair,
};
use bson::{Bson, Document, doc};

use super::compile::{all, any, compile, compile_test, one_of};
use super::{fit::Fit, key_ranges::KeyRanges, search::Start, search::Words};
use crate::{items::partition::Partition, mongo::indexes};

enum Index {
    Id,
    Age,
    Pair,
    /// The slot that holds copies of this column.
    Slot(IndexSlot, Column),
    Compound(Compound),
}

struct Compound {
    name: String,
    parts: Vec<IndexPart>,
    fit: Fit,
    /// Set for a key, whose parts lie together in a slot.
    key: Option<KeyRanges>,
}

pub(crate) struct IndexPlan<'a> {
    prefix: Prefix<'a>,
    index: Index,
    /// If there are any, only these ranges of the index are read.
    ranges: Vec<Document>,
    /// Conditions that the index answers.
    bounds: Vec<Document>,
    /// Whether the bounds are one range of the index, rather than several.
    is_one_range: bool,
    /// Conditions that each item in those bounds is tested for.
    rest: Document,
}

impl<'a> IndexPlan<'a> {
    pub fn choose(partition: &'a Partition, condition: Condition, order: Option<&Order>) -> Self {
        Self::searching(partition, condition, None, order)
    }

    pub(super) fn searching(
        partition: &'a Partition,
        condition: Condition,
        words: Option<&Words>,
        order: Option<&Order>,
    ) -> Self {
        let conjuncts = condition.into_simplest();
        let (mut index, mut fit) = built_in(&conjuncts, order);
        for compound in
            partition.collection.indexes.iter().filter(|index| !index.is_key || index.slot.is_some())
        {
            let parts = partition.collection.parts(compound);
            let its = Fit::of(compound, &parts, &conjuncts, order);
            if its > fit {
                let name = indexes::physical_name(compound, &parts);
                let key = compound.is_key.then(|| KeyRanges::new(compound, &parts, its, &conjuncts));
                (index, fit) = (Index::Compound(Compound { name, parts, fit: its, key }), its);
            }
        }
        match words {
            Some(words) if words.start == Start::Words => Self {
                ranges: words.narrowest(),
                is_one_range: false,
                ..Self::by_pair(partition.prefix(), Condition::All(conjuncts), Some(words))
            },
            _ => Self::new(partition.prefix(), index, conjuncts, words, false),
        }
    }

    /// Uses the index of pairs. The caller adds the pair itself to the filter.
    pub(super) fn by_pair(prefix: Prefix<'a>, condition: Condition, words: Option<&Words>) -> Self {
        Self::new(prefix, Index::Pair, condition.into_simplest(), words, true)
    }

    /// Whether an index finds the items that meet a condition by equality, so that they are likely few.
    pub(super) fn is_narrow(condition: Condition) -> bool {
        built_in(&condition.into_simplest(), None).1.pinned > 0
    }

    fn new(
        prefix: Prefix<'a>,
        index: Index,
        conjuncts: Vec<Condition>,
        words: Option<&Words>,
        mut has_pair: bool,
    ) -> Self {
        let ranges = match &index {
            Index::Compound(Compound { name, key: Some(key), .. }) => {
                key.tests().map(|test| doc! {name: test}).collect()
            }
            _ => Vec::new(),
        };
        let is_one_range = ranges.len() <= 1;
        let mut plan =
            Self { prefix, index, ranges, bounds: Vec::new(), is_one_range, rest: Document::new() };
        let mut rest = Vec::new();
        for conjunct in conjuncts {
            let Condition::Test(column, test) = &conjunct else {
                rest.push(conjunct);
                continue;
            };
            let bound = match (&plan.index, test.form_and_test().1) {
                (Index::Id, Test::In(ids)) if column.place == Place::Id => {
                    Some(doc! {"_id": one_of(ids.iter().map(|id| prefix.key(id).into()).collect())})
                }
                (Index::Pair, Test::In(values)) if column.paired && !has_pair => {
                    has_pair = true;
                    let pairs = values.iter().map(|value| pair(column.pair_key(), value.clone()).into());
                    Some(doc! {indexes::BY_PAIR: one_of(pairs.collect())})
                }
                _ => plan.indexed(column).and_then(|(path, form)| {
                    test.bound_in(form).map(|bound| compile_test(&bound, &|_| path.clone(), false))
                }),
            };
            plan.is_one_range &=
                bound.is_none() || !matches!(test.form_and_test().1, Test::In(all) if all.len() != 1);
            // Different texts may have one sort key, and pairs may be left from another collation.
            let is_exact = bound.is_some() && column.kind != FieldType::String;
            plan.bounds.extend(bound);
            rest.extend((!is_exact).then_some(conjunct));
        }
        plan.rest = all([compile(&Condition::All(rest)), words.map(Words::filter).unwrap_or_default()]);
        plan
    }

    /// Where and in which form the index has a column as a member of its own.
    fn indexed(&self, column: &Column) -> Option<(String, &Form)> {
        match &self.index {
            Index::Age | Index::Pair if column.place == Place::Created => {
                Some((column.path().into(), &Form::Value))
            }
            Index::Slot(slot, indexed) if indexed == column => {
                Some((slot.to_string(), indexed.form_in_slot()))
            }
            Index::Compound(Compound { parts, key: None, .. }) => {
                let part = parts.iter().find(|part| part.column.place == column.place)?;
                Some((column.path_of(&part.form), &part.form))
            }
            _ => None,
        }
    }

    /// The key whose slot has the items in the query's order.
    fn ordering_key(&self) -> Option<&KeyRanges> {
        let Index::Compound(Compound { key, fit, .. }) = &self.index else { return None };
        key.as_ref().filter(|_| fit.is_ordered)
    }

    fn is_in_order(&self, order: &Order) -> bool {
        match &self.index {
            Index::Compound(compound) => compound.fit.is_ordered,
            _ => {
                matches!(&order.keys[..], [(first, _), _] if self.indexed(first).is_some_and(|it| *it.1 == first.order))
            }
        }
    }

    /// What to order by.
    fn path(&self, column: &Column) -> String {
        match (&self.index, self.indexed(column)) {
            (Index::Id, _) if column.place == Place::Id => "_id".into(),
            _ if self.ordering_key().is_some() && column.place != Place::Id => self.hint(),
            (_, Some((path, form))) if *form == column.order => path,
            _ => column.path_of(&column.order),
        }
    }

    pub fn hint(&self) -> String {
        match &self.index {
            Index::Id => indexes::BY_KEY.into(),
            Index::Age => indexes::BY_AGE.into(),
            Index::Pair => indexes::BY_PAIR.into(),
            Index::Slot(slot, _) => slot.to_string(),
            Index::Compound(compound) => compound.name.clone(),
        }
    }

    /// The tenant prefix, the bounds, and the condition of the partial index unless a bound implies it.
    /// Without that condition, a hinted index would be scanned whole.
    fn within_index(&self) -> Document {
        let (prefix, required) = match &self.index {
            Index::Id => (self.prefix.range(), None),
            Index::Compound(Compound { key: None, .. }) => {
                (self.prefix.filter(), Some(indexes::BY_AGE.into()))
            }
            _ => (self.prefix.filter(), Some(self.hint())),
        };
        let mut bounds = self.bounds.iter().chain(&self.ranges);
        let required = required.filter(|field| !bounds.any(|bound| implies_existence(bound, field)));
        let exists = required.map(|field| doc! {field: {"$exists": true}});
        let everywhere = all([prefix].into_iter().chain(exists).chain(self.bounds.iter().cloned()));
        match &self.ranges[..] {
            [] => everywhere,
            ranges => any(ranges.iter().map(|range| all([everywhere.clone(), range.clone()])).collect()),
        }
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
            let key = self.ordering_key().filter(|_| column.place != Place::Id);
            let value = match key {
                Some(key) => key.value(column.order.of(value), position.0.last()),
                None if path == "_id" => self.prefix.key(value).into(),
                None => column.order.of(value),
            };
            let beyond = match (direction, &value) {
                (Direction::Asc, Bson::Null) => vec![doc! {"$ne": null}],
                (Direction::Asc, _) => vec![doc! {"$gt": &value}],
                (Direction::Desc, Bson::Null) => vec![],
                (Direction::Desc, _) if matches!(column.place, Place::Field(_)) && key.is_none() => {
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
        let needs_id = self.ordering_key().is_none_or(KeyRanges::needs_id);
        let keys = order.keys.iter().filter(|(column, _)| needs_id || column.place != Place::Id);
        keys.map(|(column, direction)| (self.path(column), direction.sign().into())).collect()
    }
}

/// The best of the indexes on one column, from what narrows most to what narrows least.
fn built_in(conjuncts: &[Condition], order: Option<&Order>) -> (Index, Fit) {
    let tested = |is_equality: bool, wanted: fn(&Column) -> bool| {
        conjuncts.iter().find_map(|conjunct| match conjunct {
            Condition::Test(column, test) if wanted(column) => match test.form_and_test() {
                (_, Test::In(_)) if is_equality => Some(column),
                (own, Test::Compare(..)) if !is_equality && own == column.form_in_slot() => Some(column),
                _ => None,
            },
            _ => None,
        })
    };
    let equal = |wanted| tested(true, wanted);
    let in_slot = |column: &Column| column.slot.map_or(Index::Id, |slot| Index::Slot(slot, column.clone()));
    let leading = order.map(|order| &order.keys[0].0);
    let pinned = |pinned| Fit { pinned, ..Fit::default() };
    if let Some(column) =
        equal(|it| it.place == Place::Id).or_else(|| equal(|it| it.slot.is_some_and(IndexSlot::is_unique)))
    {
        return (in_slot(column), pinned(usize::MAX));
    }
    if equal(|column| column.paired).is_some() {
        return (Index::Pair, pinned(1));
    }
    if let Some(column) = equal(|column| column.slot.is_some()) {
        return (in_slot(column), pinned(1));
    }
    leading
        .filter(|column| matches!(column.slot, Some(IndexSlot::Sorted(_))))
        .or_else(|| tested(false, |column| column.slot.is_some()))
        .or_else(|| leading.filter(|column| column.place == Place::Id))
        .map_or((Index::Age, Fit::default()), |column| {
            (in_slot(column), Fit { is_bounded: true, ..Fit::default() })
        })
}

/// Whether MongoDB's planner can tell from a bound that the field exists, as it can from a comparison with one value.
fn implies_existence(bound: &Document, field: &str) -> bool {
    let mut operands = bound.get_document(field).into_iter().flat_map(Document::values);
    operands.any(|operand| !matches!(operand, Bson::Null | Bson::Array(_)))
}
