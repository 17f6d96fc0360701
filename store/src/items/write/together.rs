//! Writes that store more than their items, and so need a transaction: those with ties, versions or messages.

use itertools::Itertools;
use parking_lot::Mutex;

use super::send::Read;
use crate::Result;
use crate::items::{Awaited, Edit, Partition};
use crate::mongo::Outcome;
use crate::site::{Backoff, Transaction, undone};

/// The edits that kept a transaction from committing, by their positions.
type Failures = Vec<(usize, Outcome)>;

impl Partition {
    /// Writes edits that are either all inserts, or none. Outside a transaction, each succeeds or fails alone.
    pub(super) async fn write_together(&self, edits: Vec<Edit>) -> Result<Vec<Outcome>> {
        let mut outcomes = vec![Outcome::Done; edits.len()];
        if self.transaction.is_some() {
            let failures = self.send_together(&edits, Read::Within).await?;
            failures.into_iter().for_each(|(at, outcome)| outcomes[at] = outcome);
            return Ok(outcomes);
        }
        let _locked = self.store.item_locks.lock(self.contended(&edits), self.role).await;
        let mut groups = vec![Vec::from_iter(0..edits.len())];
        while let Some(mut group) = groups.pop() {
            let failures =
                match self.commit_together(group.iter().map(|at| edits[*at].clone()).collect()).await {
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

    /// Commits all of the edits, or none.
    async fn commit_together(&self, edits: Vec<Edit>) -> Result<Failures> {
        let failed = Mutex::new(None);
        let attempt = |transaction| async {
            let within = Self { transaction: Some(transaction), ..self.clone() };
            let failures = within.send_together(&edits, Read::Before).await?;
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

    async fn send_together(&self, edits: &[Edit], read: Read) -> Result<Failures> {
        let unmet = self.hold_targets(edits).await?;
        let outcomes = self.send_edits(edits, read).await?.into_iter().enumerate();
        let failures = outcomes.filter(|(_, outcome)| !matches!(outcome, Outcome::Done)).collect_vec();
        // Nothing is tried after a duplicate, so the edits behind it only seem stale.
        if let Some(duplicate) = failures.iter().find(|(_, outcome)| matches!(outcome, Outcome::Duplicate(_)))
        {
            return Ok(vec![duplicate.clone()]);
        }
        if !failures.is_empty() {
            return Ok(failures);
        }
        let refusals = self.keep_ties(edits, &unmet, &Awaited::default()).await?;
        Ok(refusals.into_iter().map(|(at, error)| (at, Outcome::Refused(error))).collect())
    }
}
