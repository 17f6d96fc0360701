//! An item: its stored form, its values, and the draft through which it is changed.

mod column;
mod convert;
mod copies;
mod draft;
mod prefix;
mod rules;
mod stored;
pub mod value;

pub use self::column::{Column, PAIRS, Place, pair};
pub use self::copies::key_value;
pub use self::draft::Draft;
pub use self::prefix::Prefix;
pub use self::rules::in_message;
pub use self::stored::{Item, Row};
pub use self::value::{Cell, elements, identity};
