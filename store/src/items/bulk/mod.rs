//! Writes of many items: `_updateMany`, `_removeMany`, imports and copies.
//!
//! Each is first [rehearsed](rehearsal) whole, so that whatever would refuse it does so before anything is written.
//! It then only goes forward, in [steps](step) that are one transaction each. One that has several steps is a job,
//! which any server finishes.

mod baseline;
mod compare;
mod copy;
mod import;
mod matched;
mod rehearsal;
mod staged;
mod step;
mod unique;

pub(crate) use self::{
    copy::Copy,
    staged::{purge_staged, write_staged},
};
pub use self::{
    copy::{Copied, CopyMode, CopyRequest, OnConflict},
    import::Import,
};
use super::Item;

/// What becomes of one id: an insert, a replacement or a removal.
struct Edit {
    old: Option<Item>,
    new: Option<Item>,
}

impl Edit {
    /// The item as it will be, or else as it was.
    fn item(&self) -> &Item {
        self.new.as_ref().or(self.old.as_ref()).expect("an edit has an old or a new item")
    }

    fn sizes(&self) -> (Option<usize>, Option<usize>) {
        (self.old.as_ref().map(Item::size), self.new.as_ref().map(Item::size))
    }
}
