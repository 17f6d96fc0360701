//! The one way that a stored item changes: it is read, decided on, and written back if it is still the same.
//!
//! Every rule is thus plain Rust on a whole item, and holds under any number of writers, with no transaction.

use allot_model::Item;
use foldhash::HashSet;

use super::send::Ids;
use crate::items::partition::Partition;
use crate::mongo::{Outcome, indexes};
use crate::{Error, Result, error};

/// How often a write may lose to another before it gives up. Only very many writers of one item can reach this.
pub(super) const MAX_DEFEATS: usize = 500;

pub(crate) enum WriteAction {
    Leave,
    Put(Item),
    Remove,
}

/// For each id, the item that was put or removed, or None if it was left.
pub(crate) type Rewritten = Vec<Result<Option<Item>>>;

impl Partition {
    /// `decide` gets an id's position and its item, and is asked again if another write comes first. In a
    /// transaction, nothing is sent after the first failure, and the caller must undo what was.
    pub async fn rewrite(
        &self,
        ids: &[&str],
        decide: impl Fn(usize, Option<&Item>) -> Result<WriteAction> + Sync,
    ) -> Result<Rewritten> {
        let mut results: Rewritten = vec![Ok(None); ids.len()];
        let is_doomed =
            |results: &Rewritten| self.transaction.is_some() && results.iter().any(Result::is_err);
        let mut pending = Vec::from_iter(0..ids.len());
        for attempt in 0..MAX_DEFEATS + ids.len() {
            if pending.is_empty() || is_doomed(&results) {
                return Ok(results);
            }
            // An id that comes twice is written twice, in order.
            let mut seen = HashSet::default();
            let round;
            (round, pending) = pending.iter().partition::<Vec<usize>, _>(|&&at| seen.insert(ids[at]));
            // A retry reads the same items again.
            let account = self.account.as_ref().filter(|_| attempt == 0);
            let stored = self.by_id(round.iter().map(|&at| ids[at]).collect(), account).await?;

            let (mut swaps, mut inserts) = (Vec::new(), Vec::new());
            for at in round {
                let old = stored.get(ids[at]);
                match (decide(at, old), old) {
                    (Ok(WriteAction::Put(new)), None) => inserts.push((at, new)),
                    (Ok(WriteAction::Put(new)), Some(old)) => swaps.push((at, old, Some(new))),
                    (Ok(WriteAction::Remove), Some(old)) => swaps.push((at, old, None)),
                    (Ok(_), _) => {}
                    (Err(error), _) => results[at] = Err(error),
                }
            }
            // Only before anything is written, so that a refusal stores nothing.
            if attempt == 0 {
                let replaced = swaps.iter().filter_map(|(_, old, new)| Some((Some(*old), new.as_ref()?)));
                self.check_quota(replaced.chain(inserts.iter().map(|(_, new)| (None, new))).collect())
                    .await?;
            }
            // A replacement that must refer to one of the new items waits for the next round.
            let new_ids: HashSet<_> = inserts.iter().map(|(_, new)| new.id()).collect();
            let must_wait = |(_, old, new): &mut (usize, &Item, Option<Item>)| {
                let mut links = new.iter().flat_map(|new| self.new_links(Some(old), new));
                links.any(|link| link.target == self.collection.key && new_ids.contains(&*link.id))
            };
            pending.extend(swaps.extract_if(.., must_wait).map(|(at, ..)| at));
            let mut note = |results: &mut Rewritten, at: usize, item: &Item, outcome| match outcome {
                Outcome::Done => results[at] = Ok(Some(item.clone())),
                Outcome::Duplicate(index) if index != indexes::BY_KEY || self.transaction.is_some() => {
                    results[at] = Err(self.duplicate(&index, item));
                }
                Outcome::Refused(error) => results[at] = Err(error),
                Outcome::Duplicate(_) | Outcome::Stale => pending.push(at),
            };
            if !is_doomed(&results) {
                let pairs = Vec::from_iter(swaps.iter().map(|(_, old, new)| (*old, new.as_ref())));
                for ((at, old, new), outcome) in swaps.iter().zip(self.compare_and_swap(&pairs).await?) {
                    note(&mut results, *at, new.as_ref().unwrap_or(old), outcome);
                }
            }
            if !is_doomed(&results) {
                let outcomes =
                    self.insert(inserts.iter().map(|(_, new)| new.clone()).collect(), Ids::Given).await?;
                for ((at, new), outcome) in inserts.iter().zip(outcomes) {
                    note(&mut results, *at, new, outcome);
                }
            }
            pending.sort_unstable();
        }
        Err(outrun())
    }
}

pub(super) fn outrun() -> Error {
    error!(Unavailable, "Others kept changing the same item. Try again.")
}
