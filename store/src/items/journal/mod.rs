//! What a write stores beside its items: their earlier versions, and messages for webhooks.
//!
//! Both are stored in the write's transaction, so they exist exactly if the write does. Neither names its site but in
//! its id, so a backup can bring them to another.

mod history;
mod messages;
mod versions;

use allot_model::Item;

pub use self::history::History;
pub(crate) use self::messages::{Message, RETRIED_FOR, WAKE_AFTER};
pub use self::versions::Version;
pub(crate) use self::versions::names_after;
use super::Partition;

/// Whether a write changes its item, and not only the copies for indexes or a new field's default.
pub(super) fn is_change(old: Option<&Item>, new: Option<&Item>) -> bool {
    old.map(Item::revision) != new.map(Item::revision)
}

impl Partition {
    pub(super) fn is_journaled(&self, old: Option<&Item>, new: Option<&Item>) -> bool {
        self.leaves_version(old, new)
            || self.site.definitions.webhooks.iter().any(|it| self.tells(it, old, new))
    }
}
