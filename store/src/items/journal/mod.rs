//! What a write stores beside its items: their earlier versions, and messages for webhooks.
//!
//! Both are stored in the write's transaction, so they exist exactly if the write does. Neither names its site but in
//! its id, so a backup can bring them to another.

mod forget;
mod history;
mod messages;
mod versions;

use allot_model::Item;

pub(crate) use self::forget::forget;
pub use self::history::History;
pub(crate) use self::messages::{Message, RETRIED_FOR, WAKE_AFTER};
pub use self::versions::Version;
pub(crate) use self::versions::names_after;
use super::Partition;
use crate::{admission::Activity, mongo::Growth};

/// Whether a write changes its item, and not only the copies for indexes or a new field's default.
pub(super) fn is_change(old: Option<&Item>, new: Option<&Item>) -> bool {
    old.map(Item::revision) != new.map(Item::revision)
}

impl Partition {
    /// What an edit adds to the site. A removal never adds anything, though its version stays.
    pub fn growth(&self, old: Option<&Item>, new: Option<&Item>) -> Growth {
        let mut growth = Growth::default();
        growth.count(old.map(Item::size), new.map(Item::size));
        growth.keep(old.filter(|_| self.leaves_version(old, new)).map_or(0, Item::size));
        growth.keep(new.map_or(0, |_| self.message_bytes(old, new)));
        growth
    }

    /// What an edit counts for in a transaction: its item before and after, and again in each message.
    pub fn weight(&self, old: Option<&Item>, new: Option<&Item>) -> usize {
        old.into_iter().chain(new).map(Item::size).sum::<usize>() + self.message_bytes(old, new)
    }

    /// Whether the item belongs to a member who is being erased. Then it leaves no version, and webhooks get its id alone.
    pub(super) fn is_forgotten(&self, item: Option<&Item>) -> bool {
        self.forgets.is_some()
            && item.and_then(|it| it.stored().get_str("_owner").ok()) == self.forgets.as_deref()
    }

    /// Counts the items that were really changed towards the site's activity, once that is committed.
    pub(super) fn bill(&self, items: usize) {
        let (store, site) = (self.store.clone(), self.site.lineage);
        let bill = move || {
            store.admission.meter.add(site, Activity { items_written: items as u64, ..Activity::default() })
        };
        match &self.transaction {
            _ if items == 0 => {}
            Some(transaction) => transaction.after_commit(bill),
            None => bill(),
        }
    }

    fn message_bytes(&self, old: Option<&Item>, new: Option<&Item>) -> usize {
        let told = self.site.definitions.webhooks.iter().filter(|it| self.tells(it, old, new));
        told.count() * old.into_iter().chain(new).map(Item::size).sum::<usize>()
    }

    pub(super) fn is_journaled(&self, old: Option<&Item>, new: Option<&Item>) -> bool {
        self.leaves_version(old, new)
            || self.site.definitions.webhooks.iter().any(|it| self.tells(it, old, new))
    }
}
