//! Chooses the index for a query, and phrases the query so that MongoDB reads little of it.
//!
//! The index is always hinted: MongoDB's plan cache is shared by all of a pool's sites, whose data differs.

use bson::{Bson, Document, doc};

use super::{
    compile::{all, one_of},
    filter::{Condition, Test},
    order::{Direction, Order, Position},
};
use crate::{
    definitions::Slot,
    items::{Column, Prefix, column::Place, index},
};

enum Index {
    Key,
    Age,
    Pair,
    /// The slot that holds copies of this column.
    Slot(Slot, Column),
}

pub(crate) struct Route<'a> {
    prefix: Prefix<'a>,
    index: Index,
    /// Conditions that the index answers.
    bounds: Vec<Document>,
    /// Whether the bounds are one range of the index, rather than several.
    is_one_range: bool,
    /// Conditions that each item in those bounds is tested for.
    rest: Document,
}

impl<'a> Route<'a> {
    pub fn choose(prefix: Prefix<'a>, condition: Condition, order: Option<&Order>) -> Self {
        let conjuncts = condition.into_conjuncts();
        let tested = |wanted: fn(&Column, &Test) -> bool| {
            conjuncts.iter().find_map(|conjunct| match conjunct {
                Condition::Test(column, test) if wanted(column, test) => Some(column),
                _ => None,
            })
        };
        let leading = order.map(|order| &order.keys[0].0);
        // From what narrows most to what narrows least, as far as can be told without statistics.
        let column = tested(|column, test| column.place == Place::Id && matches!(test, Test::In(_)))
            .or_else(|| {
                tested(|column, test| matches!((column.slot, test), (Some(Slot::Unique(_)), Test::In(_))))
            })
            .or_else(|| tested(|column, test| column.paired && matches!(test, Test::In(_))))
            .or_else(|| tested(|column, test| column.slot.is_some() && matches!(test, Test::In(_))))
            .or_else(|| leading.filter(|column| matches!(column.slot, Some(Slot::Sorted(_)))))
            .or_else(|| tested(|column, test| column.slot.is_some() && matches!(test, Test::Compare(..))))
            .or_else(|| leading.filter(|column| column.place == Place::Id));
        let index = match column {
            Some(column) if column.place == Place::Id => Index::Key,
            Some(column @ Column { slot: Some(slot), .. }) => Index::Slot(*slot, column.clone()),
            Some(_) => Index::Pair,
            None => Index::Age,
        };
        Self::new(prefix, index, conjuncts, false)
    }

    /// For the items that have some pair, which the caller adds to the filter.
    pub fn by_pair(prefix: Prefix<'a>, condition: Condition) -> Self {
        Self::new(prefix, Index::Pair, condition.into_conjuncts(), true)
    }

    fn new(prefix: Prefix<'a>, index: Index, conjuncts: Vec<Condition>, mut has_pair: bool) -> Self {
        let mut route = Self { prefix, index, bounds: Vec::new(), is_one_range: true, rest: Document::new() };
        let mut rest = Vec::new();
        for conjunct in conjuncts {
            let bound = match (&route.index, &conjunct) {
                (Index::Key, Condition::Test(Column { place: Place::Id, .. }, Test::In(ids))) => {
                    Some(doc! {"_id": one_of(ids.iter().map(|id| prefix.key(id).into()).collect())})
                }
                (Index::Pair, Condition::Test(column, Test::In(values))) if column.paired && !has_pair => {
                    has_pair = true;
                    let pairs =
                        values.iter().map(|value| index::pair(column.pair_key(), value.clone()).into());
                    Some(doc! {index::BY_PAIR: one_of(pairs.collect())})
                }
                (_, Condition::Test(column, test @ (Test::In(_) | Test::Compare(..))))
                    if route.covers(column) =>
                {
                    Some(test.compile(&route.path(column), false))
                }
                _ => None,
            };
            match bound {
                Some(bound) => {
                    route.is_one_range &=
                        !matches!(&conjunct, Condition::Test(_, Test::In(all)) if all.len() != 1);
                    route.bounds.push(bound);
                }
                None => rest.push(conjunct),
            }
        }
        route.rest = Condition::All(rest).compile();
        route
    }

    /// Whether the index orders items by this column.
    fn covers(&self, column: &Column) -> bool {
        match &self.index {
            Index::Key => false,
            Index::Age | Index::Pair => column.place == Place::Created,
            Index::Slot(_, indexed) => indexed == column,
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
            Index::Key => index::BY_KEY.into(),
            Index::Age => index::BY_AGE.into(),
            Index::Pair => index::BY_PAIR.into(),
            Index::Slot(slot, _) => slot.to_string(),
        }
    }

    /// The tenant prefix, and the condition of the partial index. Without that condition, a hinted index
    /// would be scanned whole.
    fn within_index(&self) -> Document {
        let mut within = match self.index {
            Index::Key => self.prefix.range(),
            _ => {
                let mut within = self.prefix.filter();
                within.insert(self.hint(), doc! {"$exists": true});
                within
            }
        };
        if !self.bounds.is_empty() {
            within.insert("$and", &self.bounds);
        }
        within
    }

    pub fn filter(&self) -> Document {
        all([self.within_index(), self.rest.clone()])
    }

    /// The filter, for the items past `from` and short of `to`.
    pub fn filter_between(&self, order: &Order, from: Option<&Position>, to: Option<&Position>) -> Document {
        let short_of = to.map(|to| doc! {"$or": self.past(&order.reversed(), to)}).unwrap_or_default();
        let Some(from) = from else { return all([self.filter(), short_of]) };
        let ways = self.past(order, from);
        let within = if self.is_one_range && order.keys.len() == 2 && self.covers(&order.keys[0].0) {
            // Each way is a range of the index, and MongoDB merges them in order.
            doc! {"$or": Vec::from_iter(ways.into_iter().map(|way| all([self.within_index(), way])))}
        } else {
            all([self.within_index(), doc! {"$or": ways}])
        };
        all([within, self.rest.clone(), short_of])
    }

    /// The ways to come after a position: to equal it in the first few keys, and be past it in the next.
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
