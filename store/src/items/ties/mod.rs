//! References with an `onRemove`, which always name an item.
//!
//! A write that adds such a reference is a transaction that also writes to its target, and a removal is one that looks
//! for dependents. So if the two race, MongoDB lets one through, and the other starts again and sees it.

mod dependents;
mod links;

use allot_model::{Collection, Item};
use foldhash::HashSet;
use itertools::Itertools;
use parking_lot::Mutex;

pub(crate) use self::links::{Awaited, Link};
use super::{Edit, Partition};
use crate::mongo::Outcome;
use crate::site::{Backoff, Transaction, undone};
use crate::{Error, Result};

/// The edits that kept a transaction from committing, by their positions.
type Failures = Vec<(usize, Outcome)>;

impl Partition {
    /// Whether any write of this collection may involve other items.
    pub fn is_tied(&self) -> bool {
        self.collection.tied_fields().next().is_some()
            || !self.site.model.ties_to(&self.collection).is_empty()
    }

    pub(super) fn involves_others(&self, old: Option<&Item>, new: Option<&Item>) -> bool {
        match new {
            Some(new) => !self.new_links(old, new).is_empty(),
            None => !self.site.model.ties_to(&self.collection).is_empty(),
        }
    }

    /// Writes edits that are either all inserts, or none. Outside a transaction, each succeeds or fails alone.
    pub(super) async fn write_tied(&self, edits: Vec<Edit>) -> Result<Vec<Outcome>> {
        let mut outcomes = vec![Outcome::Done; edits.len()];
        if self.transaction.is_some() {
            self.send_tied(&edits).await?.into_iter().for_each(|(at, outcome)| outcomes[at] = outcome);
            return Ok(outcomes);
        }
        let _locked = self.store.item_locks.lock(self.contended(&edits), self.role).await;
        let mut groups = vec![Vec::from_iter(0..edits.len())];
        while let Some(mut group) = groups.pop() {
            let failures = match self.commit_tied(group.iter().map(|at| edits[*at].clone()).collect()).await {
                Ok(failures) if failures.is_empty() => continue,
                Err(error) if error.code.is_fault() => return Err(error),
                Err(error) if group.len() == 1 => vec![(0, Outcome::Refused(error))],
                failures => failures.unwrap_or_default(),
            };
            // MongoDB names only the first duplicate, so halves find the others sooner.
            let is_all_known = failures.first().is_some_and(|(_, it)| !matches!(it, Outcome::Duplicate(_)));
            for (at, outcome) in failures.into_iter().rev() {
                outcomes[group.remove(at)] = outcome;
            }
            let later = group.split_off(if is_all_known { group.len() } else { group.len() / 2 });
            groups.extend([later, group].into_iter().filter(|group| !group.is_empty()));
        }
        Ok(outcomes)
    }

    /// The targets that this server's writers queue for, instead of colliding. These are not the locks of the items'
    /// own writers, who may hold one of those already.
    fn contended(&self, edits: &[Edit]) -> Vec<impl std::hash::Hash> {
        let targets = edits.iter().flat_map(|edit| match &edit.new {
            Some(new) => {
                self.new_links(edit.old.as_ref(), new).into_iter().map(|it| (it.target, it.id)).collect()
            }
            None => vec![(self.collection.key.clone(), edit.item().id().to_owned())],
        });
        targets.unique().map(|target| ("as a target", &self.site.key, self.database, target)).collect()
    }

    /// Commits all of the edits, or none.
    async fn commit_tied(&self, edits: Vec<Edit>) -> Result<Failures> {
        let failed = Mutex::new(None);
        let attempt = |transaction| async {
            let within = Self { transaction: Some(transaction), ..self.clone() };
            let olds = || edits.iter().filter_map(|edit| edit.old.as_ref());
            let stored = within.by_id(olds().map(Item::id).collect(), None).await?;
            let stale = olds().positions(|old| stored.get(old.id()).map(Item::stamp) != Some(old.stamp()));
            let stale = stale.map(|at| (at, Outcome::Stale)).collect_vec();
            let failures = if stale.is_empty() { within.send_tied(&edits).await? } else { stale };
            if failures.is_empty() {
                return Ok(failures);
            }
            *failed.lock() = Some(failures);
            Err(undone())
        };
        let outcome =
            Transaction::run(self.site.clone(), &self.store.limits, Backoff::short(), attempt).await;
        outcome.or_else(|error| failed.lock().take().ok_or(error))
    }

    async fn send_tied(&self, edits: &[Edit]) -> Result<Failures> {
        let unmet = self.hold_targets(edits).await?;
        let outcomes = self.send_edits(edits).await?.into_iter().enumerate();
        let duplicates =
            outcomes.filter(|(_, outcome)| matches!(outcome, Outcome::Duplicate(_))).collect_vec();
        if !duplicates.is_empty() {
            return Ok(duplicates);
        }
        let refusals = self.keep_ties(edits, &unmet, &Awaited::default()).await?;
        Ok(refusals.into_iter().map(|(at, error)| (at, Outcome::Refused(error))).collect())
    }

    /// Call this in the transaction that has just written the edits. It removes or clears what depends on those that are
    /// removals, and returns those with a link that was `unmet` before them and still is.
    pub(super) async fn keep_ties(
        &self,
        edits: &[Edit],
        unmet: &HashSet<Link>,
        awaited: &Awaited,
    ) -> Result<Vec<(usize, Error)>> {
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
