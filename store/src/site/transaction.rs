//! Writes that commit together or not at all.

use std::{sync::Arc, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed, time::Duration};

use allot_model::{Limits, refuse};
use mongodb::{ClientSession, error::UNKNOWN_TRANSACTION_COMMIT_RESULT, options::ReadConcern};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::{handle::SiteHandle, version::Site};
use crate::{Error, Result, error, mongo::ELECTION_WAIT};

#[derive(Clone)]
pub struct Transaction(Arc<Open>);

struct Open {
    site: Arc<Site>,
    session: Mutex<ClientSession>,
    deadline: Instant,
    max_bytes: usize,
    attempt: parking_lot::Mutex<Attempt>,
    /// The most items that any attempt has written.
    counted: AtomicUsize,
}

#[derive(Default)]
struct Attempt {
    items: usize,
    bytes: usize,
    first_time: Option<i64>,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
}

impl Transaction {
    /// Commits if `work` succeeds. When it collides with another write, it is run again from the start.
    pub(crate) async fn run<T, F>(
        site: Arc<Site>,
        limits: &Limits,
        mut backoff: Backoff,
        work: impl Fn(Self) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let transaction = Self::new(site, limits.request_time(), limits.max_transaction_bytes).await?;
        loop {
            match transaction.attempt(&work).await {
                Err(error) if error.transient => backoff.pause().await,
                outcome => return outcome,
            }
        }
    }

    /// Runs `work` once, without a request's limits on time and size. It is for the steps of jobs.
    pub(crate) async fn try_once<T, F>(site: Arc<Site>, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        Self::new(site, ELECTION_WAIT, usize::MAX).await?.attempt(work).await
    }

    async fn new(site: Arc<Site>, time_limit: Duration, max_bytes: usize) -> Result<Self> {
        let session = Mutex::new(site.storage.cluster.client.start_session().await?);
        let (deadline, attempt, counted) = (Instant::now() + time_limit, Default::default(), 0.into());
        Ok(Self(Arc::new(Open { site, session, deadline, max_bytes, attempt, counted })))
    }

    async fn attempt<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.session().await?.start_transaction().read_concern(ReadConcern::snapshot()).await?;
        let outcome = work(self.clone()).await;
        let Attempt { after_commit, .. } = std::mem::take(&mut *self.0.attempt.lock());
        if outcome.is_err() {
            // MongoDB may have aborted it already.
            _ = self.0.session.lock().await.abort_transaction().await;
            return outcome;
        }
        self.commit().await?;
        after_commit.into_iter().for_each(|action| action());
        outcome
    }

    async fn commit(&self) -> Result<()> {
        let (mut session, deadline) = (self.0.session.lock().await, Instant::now() + ELECTION_WAIT);
        loop {
            match session.commit_transaction().await {
                Err(error) if !error.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT) => {
                    return Err(error.into());
                }
                Err(_) if Instant::now() > deadline => return Err(Error::unavailable()),
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                Ok(()) => return Ok(()),
            }
        }
    }

    /// Notes that more items are written. Returns how many of them are beyond what earlier attempts wrote, so that a
    /// retry is not charged twice.
    pub(crate) fn uncounted(&self, items: usize) -> usize {
        let mut attempt = self.0.attempt.lock();
        attempt.items += items;
        attempt.items.saturating_sub(self.0.counted.fetch_max(attempt.items, Relaxed))
    }

    /// Counts items that are sure to be written against the caller's rate, so that it is refused before it begins.
    pub fn admit_ahead(&self, handle: &SiteHandle, items: usize) -> Result<()> {
        handle.admit_items(items.saturating_sub(self.0.counted.fetch_max(items, Relaxed)))
    }

    /// The time that this attempt's first call gave.
    pub(crate) fn first_time(&self, time: i64) -> i64 {
        *self.0.attempt.lock().first_time.get_or_insert(time)
    }

    pub(crate) fn has_written_no_item(&self) -> bool {
        self.0.attempt.lock().items == 0
    }

    /// Counts bytes that are about to be written or replaced. MongoDB must hold them all in its cache.
    pub(crate) fn spend(&self, bytes: usize) -> Result<()> {
        self.check_size(bytes).map(|()| self.0.attempt.lock().bytes += bytes)
    }

    /// Refuses what [`Self::spend`] would.
    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if self.0.attempt.lock().bytes + bytes > self.0.max_bytes {
            refuse!(
                LimitExceeded,
                "A transaction may change {} bytes of items, each counted before and after. Write less at a time.",
                self.0.max_bytes
            );
        }
        Ok(())
    }

    /// Runs `action` if this attempt is committed.
    pub(crate) fn after_commit(&self, action: impl FnOnce() + Send + 'static) {
        self.0.attempt.lock().after_commit.push(Box::new(action));
    }

    pub(crate) fn site(&self) -> &Arc<Site> {
        &self.0.site
    }

    pub(crate) async fn session(&self) -> Result<MutexGuard<'_, ClientSession>> {
        if Instant::now() > self.0.deadline {
            refuse!(Timeout, "The transaction ran past its time limit, and was undone.");
        }
        Ok(self.0.session.lock().await)
    }
}

/// The pauses between attempts that collide. They are random, so that the same two do not meet again.
pub(crate) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { next: Duration::from_millis(4), longest: Duration::from_millis(200) }
    }
}

impl Backoff {
    /// For a writer that holds its items' locks. It has one rival on each other server, who would win every time if
    /// the pauses grew.
    pub fn short() -> Self {
        Self { longest: Duration::from_millis(8), ..Self::default() }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next.mul_f32(rand::random())).await;
        self.next = (2 * self.next).min(self.longest);
    }
}

impl SiteHandle {
    /// Runs `work` in a transaction, perhaps several times. An error undoes all that it wrote.
    ///
    /// It first queues for the stored `items` that it is known to change, each a collection's name and an id.
    pub async fn atomically<T, F>(
        &self,
        items: &[(&str, &str)],
        work: impl Fn(Transaction) -> F + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (store, locked) = (self.store().clone(), self.lock_items(items).await);
        let backoff = if items.is_empty() { Backoff::default() } else { Backoff::short() };
        let (handle, used) = (self.clone(), self.account().used());
        let work = move |transaction| {
            handle.account().rewind_to(used);
            handle.forget_reads();
            work(transaction)
        };
        let commit = async move |site| {
            let _locked = locked;
            Transaction::run(site, &store.limits, backoff, work).await
        };
        self.refund_unwritten(self.write(commit).await, |_| usize::MAX)
    }
}

/// The error for a valid write that was undone because another one failed.
pub(crate) fn undone() -> Error {
    error!(Aborted, "It was undone, because another write of the same transaction failed.")
}
