//! Text as people write it: how it is ordered, compared and searched.

mod fold;
mod form;
mod html;
mod language;
mod needle;
mod search;
mod words;

pub(crate) use self::fold::fold;
pub use self::form::Form;
pub use self::language::Language;
pub use self::needle::Needle;
pub use self::search::{Query, QueryWord, SearchMode, Term};
