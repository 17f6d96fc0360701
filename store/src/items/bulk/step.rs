//! One step of a write of many items: a transaction that is tried until it commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use allot_model::{Code, Collection, Draft, Item, quoted};
use itertools::Itertools;

use super::Edit;
use crate::catalog::WriteGate;
use crate::items::{partition::Partition, read::BATCH_ITEMS};
use crate::items::{ties::Awaited, write::Ids, write::Read};
use crate::mongo::Outcome;
use crate::site::{Backoff, Store, Transaction};
use crate::{Error, Result};

/// Long enough for the transactions of a server that has died to be ended by another.
const TIMEOUT: Duration = Duration::from_secs(90);

/// Commits one site's steps. It takes fewer items at a time while others write to them too.
pub(crate) struct Stepper {
    store: Arc<Store>,
    site_key: String,
    max_wait: Duration,
    most: usize,
}

impl Stepper {
    pub fn new(store: &Arc<Store>, site_key: &str) -> Self {
        Self { store: store.clone(), site_key: site_key.to_owned(), max_wait: TIMEOUT, most: BATCH_ITEMS }
    }

    pub fn giving_up_after(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// `work` is told how many items it may take. After a transient error, nothing was written.
    pub async fn commit<T, F>(&mut self, work: impl Fn(Transaction, usize) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let permit = self.store.permit(&self.site_key, WriteGate::NoFolds).await?;
            let (site, most) = (permit.site.clone(), self.most);
            match site
                .load
                .paced(Transaction::try_once(site.clone(), |transaction| work(transaction, most)))
                .await
            {
                Err(error)
                    if (error.transient || error.code == Code::Timeout)
                        && began.elapsed() < self.max_wait =>
                {
                    drop(permit);
                    self.most = most.div_ceil(4);
                    backoff.pause().await;
                }
                outcome => {
                    let done = outcome?;
                    self.most = (2 * most).min(BATCH_ITEMS);
                    return self.store.confirm(permit).await.and(Ok(done));
                }
            }
        }
    }
}

impl Partition {
    /// Writes the edits in the partition's transaction, in which their old items were read. If they are a `trade`,
    /// all of the items give up their unique values before any takes its new ones.
    pub(crate) async fn write_edits(&self, edits: &[Edit], trade: bool, awaited: &Awaited) -> Result<()> {
        let unmet = self.hold_targets(edits).await?;
        let stored = edits.iter().filter_map(|edit| Some((edit.old.as_ref()?, edit.new.as_ref())));
        let mut stored = stored.sorted_by_key(|(_, new)| new.is_some()).collect_vec();
        let mut inserts = edits.iter().filter(|edit| edit.old.is_none()).map(Edit::item).collect_vec();
        if trade && self.collection.custom_indexes().any(|index| index.unique) {
            // A custom index is on the values themselves, so an item leaves it only by leaving the collection.
            inserts.extend(stored.iter_mut().filter_map(|(_, new)| new.take()));
        } else if trade {
            let mut unindexed = Collection::clone(&self.collection);
            unindexed.fields.iter_mut().for_each(|field| field.slot = None);
            unindexed.indexes.clear();
            let bare =
                |old: &Item| Draft::of(old, &unindexed)?.stamped(self.prefix(), &unindexed, old.stamp());
            let bare: Vec<_> = stored.iter().map(|(old, _)| bare(old)).try_collect()?;
            let swaps = stored.iter().zip(&bare).map(|((old, _), bare)| (*old, Some(bare))).collect_vec();
            self.send_swaps(&swaps, Read::Within, Vec::new()).await?;
        }
        let items = stored.iter().map(|(old, new)| new.unwrap_or(old));
        self.require_done(
            items,
            self.send_swaps(&stored, Read::Within, self.versions_of(edits).await?).await?,
        )?;
        let outcomes = self.send_inserts(inserts.iter().copied().cloned().collect(), Ids::Given).await?;
        self.require_done(inserts.into_iter(), outcomes)?;
        self.announce(edits).await?;
        let refusals = self.keep_ties(edits, &unmet, awaited).await?;
        let named =
            |(at, error): (usize, Error)| error.at(format_args!("Item {}", quoted(edits[at].item().id())));
        refusals.into_iter().next().map(named).map_or(Ok(()), Err)
    }

    fn require_done<'a>(&self, items: impl Iterator<Item = &'a Item>, outcomes: Vec<Outcome>) -> Result<()> {
        for (item, outcome) in items.zip(outcomes) {
            if let Outcome::Duplicate(index) = outcome {
                return Err(self.duplicate(&index, item).at(format_args!("Item {}", quoted(item.id()))));
            }
        }
        Ok(())
    }
}
