//! The values of an `in`, sorted so that an item's value is found by binary search.

use std::{cmp::Ordering, sync::Arc};

use bson::{Bson, RawBsonRef};
use derive_more::Deref;

use crate::item::value;

#[derive(Clone, Debug, Deref)]
#[deref(forward)]
pub struct Operands(Arc<[Bson]>);

impl Operands {
    pub fn holds(&self, value: RawBsonRef<'_>) -> bool {
        let found = self.0.binary_search_by(|operand| order(value::as_raw(operand), value));
        found.is_ok() && kind(value).is_some()
    }
}

impl<I: IntoIterator<Item = Bson>> From<I> for Operands {
    fn from(operands: I) -> Self {
        let mut operands = Vec::from_iter(operands);
        operands.sort_by(|a, b| order(value::as_raw(a), value::as_raw(b)));
        Self(operands.into())
    }
}

fn order(a: RawBsonRef<'_>, b: RawBsonRef<'_>) -> Ordering {
    kind(a).cmp(&kind(b)).then_with(|| value::compare(a, b).unwrap_or(Ordering::Equal))
}

/// Only values of the same kind can be compared. None is for a value that equals no operand.
fn kind(value: RawBsonRef<'_>) -> Option<u8> {
    match value {
        RawBsonRef::Int32(_) | RawBsonRef::Int64(_) | RawBsonRef::Double(_) | RawBsonRef::Decimal128(_) => {
            Some(0)
        }
        RawBsonRef::String(_) => Some(1),
        RawBsonRef::Boolean(_) => Some(2),
        RawBsonRef::DateTime(_) => Some(3),
        _ => None,
    }
}
