//! How well a custom index serves a query.

use allot_model::{Column, Condition, CustomIndex, Direction, Order, Test};

/// The greater the fit, the less of the index is read, as far as that can be told without statistics.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Fit {
    /// How many leading keys are tested for equality.
    pub pinned: usize,
    /// The keys after those are the query's order.
    pub is_ordered: bool,
    /// The key after those is compared.
    pub is_bounded: bool,
}

impl Fit {
    pub fn of(index: &CustomIndex, conjuncts: &[Condition], order: Option<&Order>) -> Self {
        let is_tested = |path: &str, wanted: fn(&Test) -> bool| {
            conjuncts.iter().any(|conjunct| {
                matches!(conjunct, Condition::Test(column, test) if wanted(test) && column.path() == path)
            })
        };
        let is_pinned =
            |(path, _): &&(String, Direction)| is_tested(path, |test| matches!(test, Test::In(_)));
        let pinned = index.keys.iter().take_while(is_pinned).count();
        let rest = &index.keys[pinned..];
        let follows = |order: &Order| {
            let keys = order.keys.iter().filter(|(column, _)| *column != Column::ID);
            let keys = keys.map(|(column, direction)| (column.path().into_owned(), *direction));
            keys.eq(rest.iter().cloned())
        };
        Self {
            pinned,
            is_ordered: order.is_some_and(|order| follows(order) || follows(&order.reversed())),
            is_bounded: rest
                .first()
                .is_some_and(|(path, _)| is_tested(path, |test| matches!(test, Test::Compare(..)))),
        }
    }
}
