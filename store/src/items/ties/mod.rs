//! References with an `onRemove`, which always name an item.
//!
//! A write that adds such a reference is a transaction that also writes to its target, and a removal is one that looks
//! for dependents. So if the two race, MongoDB lets one through, and the other starts again and sees it.

mod dependents;
mod links;

use allot_model::{Collection, Item};
use foldhash::HashSet;
use itertools::Itertools;

pub(crate) use self::links::{Awaited, Link};
use super::{Edit, Partition};
use crate::{Error, Result};

impl Partition {
    /// Whether any write of this collection may involve other items.
    pub fn is_tied(&self) -> bool {
        self.collection.tied_fields().next().is_some()
            || !self.view().model.ties_to(&self.collection).is_empty()
    }

    pub(super) fn involves_others(&self, old: Option<&Item>, new: Option<&Item>) -> bool {
        match new {
            Some(new) => !self.new_links(old, new).is_empty(),
            None => !self.view().model.ties_to(&self.collection).is_empty(),
        }
    }

    /// The targets that this server's writers queue for, instead of colliding. These are not the locks of the items'
    /// own writers, who may hold one of those already.
    pub(super) fn contended(&self, edits: &[Edit]) -> Vec<impl std::hash::Hash> {
        let targets = edits.iter().filter(|_| self.is_tied()).flat_map(|edit| match &edit.new {
            Some(new) => {
                self.new_links(edit.old.as_ref(), new).into_iter().map(|it| (it.target, it.id)).collect()
            }
            None => vec![(self.collection.key.clone(), edit.item().id().to_owned())],
        });
        targets.unique().map(|target| ("as a target", &self.site.key, self.database, target)).collect()
    }

    /// Call this in the transaction that has just written the edits. It removes or clears what depends on those that are
    /// removals, and returns those with a link that was `unmet` before them and still is.
    pub(super) async fn keep_ties(
        &self,
        edits: &[Edit],
        unmet: &HashSet<Link>,
        awaited: &Awaited,
    ) -> Result<Vec<(usize, Error)>> {
        if !self.is_tied() {
            return Ok(Vec::new());
        }
        let removed = edits.iter().filter(|edit| edit.new.is_none()).map(|edit| edit.item().id());
        self.follow_removal(&removed.collect_vec(), awaited).await?;
        let broken = self.broken(unmet).await?;
        let refusal = |(at, edit)| {
            let link = self
                .links_of(edit)
                .into_iter()
                .find(|it| broken.contains(it) && !awaited.has(&it.target, &it.id))?;
            Some((at, self.no_target(&link)))
        };
        Ok(edits.iter().enumerate().filter(|_| !broken.is_empty()).filter_map(refusal).collect())
    }

    /// Another collection in the same database and transaction.
    fn beside(&self, collection: std::sync::Arc<Collection>) -> Self {
        Self { physical: self.site.storage.items(self.database, &collection.key), collection, ..self.clone() }
    }
}
