//! The only way to a site's data: a handle made from a caller, which scopes everything done through it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use parking_lot::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{
    Caller, Database, ELECTION_WAIT, FORMAT_VERSION, Limits, Result, Site, SiteRecord, Store,
    catalog::{Awaited, Epoch, Gate, LEASE, no_such_site},
    fairness::Priority,
    jobs::Lock,
    refuse,
};

/// One caller's stay in one version of a site. Changes to the site wait for it to end, so keep it short.
#[derive(Clone)]
pub struct Visit(Arc<Stay>);

struct Stay {
    store: Arc<Store>,
    site: Arc<Site>,
    /// The version under which the visit last wrote. The site may have moved since it began.
    placed: Mutex<Arc<Site>>,
    caller: Arc<Caller>,
    epoch: Epoch,
    presence: Mutex<Option<TaskTrackerToken>>,
    bytes_read: AtomicUsize,
}

impl Store {
    /// It needs the lease even to read: without it, this server may have missed a move or a revocation.
    pub async fn visit(self: &Arc<Self>, caller: &Arc<Caller>) -> Result<Visit> {
        let lease = &self.catalog.lease;
        let epoch = match lease.held() {
            Some(epoch) => epoch,
            None => {
                lease
                    .wait(
                        ELECTION_WAIT
                            .saturating_sub(lease.lapsed_for().unwrap_or(ELECTION_WAIT))
                            .max(LEASE / 2),
                    )
                    .await?
            }
        };
        let (site, presence) = loop {
            let site = self.site(&caller.site).await?;
            let presence = site.work.visits.token();
            if site.is_current() {
                break (site, Mutex::new(Some(presence)));
            }
        };
        if site.tokens_from.is_some_and(|from| caller.issued_at.is_none_or(|issued| issued < from)) {
            refuse!(
                Unauthenticated,
                "The site's older tokens, and those with no iat, are revoked. Get a new one."
            );
        }
        if site.suspended {
            refuse!(SiteSuspended, "The site {} is suspended.", site.id);
        }
        let (store, caller, bytes_read) = (self.clone(), caller.clone(), AtomicUsize::new(0));
        Ok(Visit(Arc::new(Stay {
            store,
            placed: site.clone().into(),
            site,
            caller,
            epoch,
            presence,
            bytes_read,
        })))
    }
}

impl Visit {
    pub fn site(&self) -> &Arc<Site> {
        &self.0.site
    }

    /// The site as it lies for this visit's reads, which so see the visit's own writes.
    pub(crate) fn placed(&self) -> Arc<Site> {
        self.0.placed.lock().clone()
    }

    pub fn caller(&self) -> &Arc<Caller> {
        &self.0.caller
    }

    pub fn limits(&self) -> &Limits {
        &self.0.store.limits
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.0.store
    }

    /// The same caller's visit to the site as it is now.
    pub async fn renew(&self) -> Result<Self> {
        self.store().visit(self.caller()).await
    }

    /// Stops holding up changes to the site. Only [`Self::renew`] may follow.
    pub(crate) fn leave(&self) {
        self.0.presence.lock().take();
    }

    /// Whether work that may take long has ended the visit, which must then be renewed.
    pub fn has_ended(&self) -> bool {
        self.0.presence.lock().is_none()
    }

    /// Brings the site to the newest stored format, which a `feature` needs.
    pub(crate) async fn upgrade(&self, feature: &str) -> Result<()> {
        let (catalog, site) = (self.store().catalog.clone(), self.site().clone());
        if site.format >= FORMAT_VERSION {
            return Ok(());
        }
        catalog.require_upgraded(feature).await?;
        let upgrade = async move {
            site.home.prepare_ledger().await?;
            loop {
                let mut record = catalog.record(&site.id).await?;
                let was = std::mem::replace(&mut record.format, FORMAT_VERSION);
                if was >= FORMAT_VERSION || catalog.replace(record).await? {
                    return Ok(());
                }
            }
        };
        self.store().tasks.spawn(upgrade).await?
    }

    /// Refuses anyone but an admin. `action` completes "Only admins can".
    pub fn require_admin(&self, action: &str) -> Result<()> {
        if !self.caller().is_admin() {
            refuse!(Forbidden, "Only admins can {action}.");
        }
        Ok(())
    }

    /// As [`Self::require_admin`], for what can alter live data whichever database the token names.
    pub fn require_live_admin(&self, action: &str) -> Result<()> {
        self.require_admin(action)?;
        if self.caller().database != Database::Live {
            refuse!(Forbidden, "A sandbox token cannot {action}. Use a live one.");
        }
        Ok(())
    }

    /// Counts bytes of items that are kept in memory for the answer.
    pub(crate) fn spend(&self, bytes: usize) -> Result<()> {
        if self.0.bytes_read.fetch_add(bytes, Relaxed) + bytes > self.limits().max_answer_bytes {
            return Err(self.limits().answer_too_large());
        }
        Ok(())
    }

    pub(crate) fn priority(&self) -> Priority {
        if self.0.bytes_read.load(Relaxed) == 0 { Priority::Beginning } else { Priority::HoldingItems }
    }

    /// Runs work under the site's lock, to its end even if the caller hangs up. That ends the visit.
    pub(crate) async fn as_job<T, F>(&self, work: impl FnOnce(Lock) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        self.leave();
        let (store, site) = (self.store().clone(), self.site().clone());
        let job = async move {
            let lock = store.lock(&site.id).await?;
            if store.catalog.record(&site.id).await?.key != site.key {
                return Err(no_such_site(&site.id));
            }
            work(lock).await
        };
        self.store().tasks.spawn(job).await?
    }

    /// Runs a write under a permit. `work` is given the site as it lies now, and must write to that one's
    /// home. It has a task of its own, since a driver future must not be dropped when a client hangs up.
    pub(crate) async fn write<T, F>(&self, work: impl FnOnce(Arc<Site>) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let permit = self.store().permit(&self.site().key, Gate::NoFolds).await?;
        if permit.epoch != self.0.epoch && permit.site.definitions != self.site().definitions {
            refuse!(Unavailable, "The site's definitions changed while this server was cut off. Try again.");
        }
        *self.0.placed.lock() = permit.site.clone();
        let visit = self.clone();
        let write = async move {
            let outcome = permit.site.paced(work(permit.site.clone())).await?;
            visit.store().confirm(permit).await?;
            Ok(outcome)
        };
        self.store().tasks.spawn(write).await?
    }

    /// Changes the site's record, and returns once every server works by the new one. That ends the visit.
    pub(crate) async fn redefine<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.leave();
        let (store, site) = (self.store().clone(), self.site().clone());
        let redefine = async move {
            let same_site = |record: &mut SiteRecord| match record.key == site.key {
                true => Ok((change(record)?, !record.jobs.is_empty())),
                false => Err(no_such_site(&site.id)),
            };
            let (outcome, has_jobs) = store.catalog.amend(&site.id, same_site).await?;
            store.catalog.publish(&site.id, Awaited::Everything).await?;
            if has_jobs {
                store.sweepers.wake();
            }
            Ok(outcome)
        };
        self.store().tasks.spawn(redefine).await?
    }
}
