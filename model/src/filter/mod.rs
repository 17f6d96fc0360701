//! Which items a caller asks for, and in what order.
//!
//! JSON is parsed into a [`Filter`], which may test other collections through references. Once those tests are
//! replaced by the ids that they match, it is a [`Condition`], which can be run.

mod condition;
mod operands;
mod order;
mod parse;
mod reference;
mod unresolved;

pub use self::condition::{Comparison, Condition, Test};
pub use self::order::{Direction, Order, Position};
pub use self::parse::{Parser, Purpose, Search};
pub use self::unresolved::{Filter, Matched, Reference};
