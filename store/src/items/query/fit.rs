//! How well a compound index serves a query.

use allot_model::{CompoundIndex, Condition, Form, IndexPart, Order, Place, Test};

/// Each combination of a key's leading values is a range of its own.
const MAX_KEY_RANGES: usize = 64;

/// The greater the fit, the less of the index is read, as far as that can be told without statistics.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Fit {
    /// How many leading parts are tested for equality.
    pub pinned: usize,
    /// The parts after those are the query's order.
    pub is_ordered: bool,
    /// The part after those is compared.
    pub is_bounded: bool,
}

/// The tests that limit what must be read of one part of an index.
pub(super) fn bounds_on<'a>(part: &'a IndexPart, conjuncts: &'a [Condition]) -> impl Iterator<Item = Test> {
    conjuncts.iter().filter_map(|conjunct| match conjunct {
        Condition::Test(column, test) if column.place == part.column.place => test.bound_in(&part.form),
        _ => None,
    })
}

/// The values that a part must have one of.
pub(super) fn values_of(part: &IndexPart, conjuncts: &[Condition]) -> Option<Vec<bson::Bson>> {
    bounds_on(part, conjuncts)
        .find_map(|test| if let Test::In(values) = test { Some(values.to_vec()) } else { None })
}

impl Fit {
    pub fn of(
        index: &CompoundIndex,
        parts: &[IndexPart],
        conjuncts: &[Condition],
        order: Option<&Order>,
    ) -> Self {
        let (mut pinned, mut ranges) = (0, 1_usize);
        for values in parts.iter().map_while(|part| values_of(part, conjuncts)) {
            let more = ranges.saturating_mul(values.len());
            if index.is_key && !(1..=MAX_KEY_RANGES).contains(&more) {
                break;
            }
            (pinned, ranges) = (pinned + 1, more);
        }
        let rest = &parts[pinned..];
        let follows = |order: &Order| {
            let keys =
                order.keys.iter().map(|(column, direction)| (&column.place, &column.order, *direction));
            let tie_breaker = rest.last().map(|last| (&Place::Id, &Form::Value, last.direction));
            keys.eq(rest
                .iter()
                .map(|part| (&part.column.place, &part.form, part.direction))
                .chain(tie_breaker))
        };
        let can_order = !index.is_key || (rest.len(), ranges) == (1, 1);
        Self {
            pinned,
            is_ordered: can_order && order.is_some_and(|order| follows(order) || follows(&order.reversed())),
            is_bounded: rest.first().is_some_and(|part| bounds_on(part, conjuncts).next().is_some()),
        }
    }
}
