//! Writes of many items: `_updateMany`, `_removeMany`, `restoreItems`, `eraseMember`, imports and copies.
//!
//! Each is first checked whole in a [`Preflight`], so that it is refused before anything is written. It is then applied
//! in steps of one transaction each, and is never undone. One with several steps is a job, which any server can finish.

mod action;
mod apply;
mod erase;
mod matched;
mod preflight;
mod restore;
mod staged;
mod step;
mod ties;
mod unique;

use allot_model::Item;

pub(crate) use self::action::{Action, Head, Step, write_unstaged};
pub(crate) use self::preflight::{Phase, Plan, Preflight, STEP_BYTES};
pub(crate) use self::staged::{Staging, purge_staged, write_staged};
pub(crate) use self::step::Stepper;
pub(crate) use self::ties::{Unedited, targets_first};
pub(crate) use self::unique::UniqueValues;

/// What becomes of one id: an insert, a replacement or a removal.
#[derive(Clone)]
pub(crate) struct Edit {
    pub old: Option<Item>,
    pub new: Option<Item>,
}

impl Edit {
    /// The item as it will be, or else as it was.
    pub fn item(&self) -> &Item {
        self.new.as_ref().or(self.old.as_ref()).expect("an edit has an old or a new item")
    }
}
