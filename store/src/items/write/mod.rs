//! Writing items.

mod input;
mod one;
mod patch;
mod put;
mod references;
mod rewrite;
mod row;
mod rules;
mod send;
mod together;
mod upsert;

pub use self::patch::{Patch, PatchInput};
pub use self::put::OnConflict;
pub(super) use self::references::no_such_target;
pub(crate) use self::rewrite::WriteAction;
pub(crate) use self::row::ImportedRow;
pub(crate) use self::send::{Ids, Read};
