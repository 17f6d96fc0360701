//! Item writes that commit together or not at all.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mongodb::{ClientSession, error::UNKNOWN_TRANSACTION_COMMIT_RESULT, options::ReadConcern};
use tokio::{
    sync::{Mutex, MutexGuard},
    time::Instant,
};

use crate::{Code, Error, Result, Site, Visit, refuse};

#[derive(Clone)]
pub struct Transaction(Arc<Open>);

struct Open {
    site: Arc<Site>,
    session: Mutex<ClientSession>,
    deadline: Instant,
    /// Items written by this attempt, and the most that any attempt has.
    written: AtomicUsize,
    counted: AtomicUsize,
}

impl Transaction {
    /// Commits if `work` succeeds. When it collides with another write, it is run again from the start.
    pub(crate) async fn run<T, F>(
        site: Arc<Site>,
        time_limit: Duration,
        work: impl Fn(Self) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let session = Mutex::new(site.home.cluster.client.start_session().await?);
        let (deadline, written, counted) = (Instant::now() + time_limit, 0.into(), 0.into());
        let transaction = Self(Arc::new(Open { site, session, deadline, written, counted }));
        let mut pause = Duration::from_millis(4);
        loop {
            transaction.0.written.store(0, Relaxed);
            transaction.session().await?.start_transaction().read_concern(ReadConcern::snapshot()).await?;
            let outcome = match work(transaction.clone()).await {
                Ok(value) => transaction.commit().await.map(|()| value),
                Err(error) => {
                    // MongoDB may have aborted it already.
                    _ = transaction.0.session.lock().await.abort_transaction().await;
                    Err(error)
                }
            };
            match outcome {
                Err(error) if error.transient => tokio::time::sleep(pause.mul_f32(rand::random())).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    async fn commit(&self) -> Result<()> {
        let mut session = self.0.session.lock().await;
        loop {
            match session.commit_transaction().await {
                Err(error) if !error.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT) => {
                    return Err(error.into());
                }
                Err(_) if Instant::now() > self.0.deadline => return Err(Error::unavailable()),
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                Ok(()) => return Ok(()),
            }
        }
    }

    /// Notes some more written items, and returns how many of them no earlier attempt has counted.
    pub(crate) fn uncounted(&self, items: usize) -> usize {
        let written = self.0.written.fetch_add(items, Relaxed) + items;
        written.saturating_sub(self.0.counted.fetch_max(written, Relaxed))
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

impl Visit {
    /// Runs `work` in a transaction, perhaps several times. An error undoes all that it wrote.
    pub async fn atomically<T, F>(&self, work: impl Fn(Transaction) -> F + Send + Sync + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let time_limit = self.limits().request_time();
        self.write(move |site| Transaction::run(site, time_limit, work)).await
    }
}

/// What stands in for a write that was fine in itself.
pub(crate) fn undone() -> Error {
    Code::Aborted.because("It was undone, because another write of the same transaction failed.")
}
