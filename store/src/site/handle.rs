//! A request's only way to a site's data: a handle made from a caller, which scopes everything done through it.

use std::{sync::Arc, sync::OnceLock, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};

use allot_model::{Caller, Database, Limits, Request, refuse};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{query::Query, store::Store, version::Site, version::View};
use crate::admission::{Account, Activity, LockedItems};
use crate::catalog::{Epoch, LEASE, SiteRecord, WaitFor, WriteGate, no_such_site};
use crate::mongo::{ELECTION_WAIT, clock};
use crate::{Result, error};

/// What an item takes in a plan, beside its own bytes.
const ITEM_OVERHEAD_BYTES: usize = 128;

/// One caller's access to one version of a site. Changes to the site wait until it is dropped or released, so hold it
/// briefly.
#[derive(Clone)]
pub struct SiteHandle(Arc<HandleState>);

struct HandleState {
    store: Arc<Store>,
    site: Arc<Site>,
    /// The version of the site under which this handle last wrote. The site may have moved since the handle was taken.
    placed: Mutex<Arc<Site>>,
    caller: Arc<Caller>,
    account: Account,
    epoch: Epoch,
    is_upgraded: bool,
    taken_at: Timestamp,
    presence: Mutex<Option<TaskTrackerToken>>,
    bytes_read: AtomicUsize,
    query: OnceLock<Query>,
}

impl Store {
    /// Checks that the caller may use the site. Even a read needs the lease: without it, this server may have missed a
    /// move or a revocation.
    pub async fn handle(self: &Arc<Self>, caller: &Arc<Caller>, account: &Account) -> Result<SiteHandle> {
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
            let presence = site.work.handles.token();
            if site.is_current() {
                break (site, Mutex::new(Some(presence)));
            }
        };
        let valid_from = site.tokens_from.max(site.revocations.valid_from(caller));
        if valid_from.is_some_and(|from| caller.issued_at.is_none_or(|issued| issued < from)) {
            refuse!(
                Unauthenticated,
                "The site's older tokens, and those with no iat, are revoked. Get a new one."
            );
        }
        if site.suspended {
            refuse!(SiteSuspended, "The site {} is suspended.", site.id);
        }
        account.bill_to(site.lineage);
        let (store, caller, bytes_read) = (self.clone(), caller.clone(), AtomicUsize::new(0));
        Ok(SiteHandle(Arc::new(HandleState {
            store,
            placed: site.clone().into(),
            site,
            caller,
            account: account.clone(),
            epoch,
            is_upgraded: self.catalog.is_known_upgraded(),
            taken_at: clock::now(),
            presence,
            bytes_read,
            query: OnceLock::new(),
        })))
    }
}

impl SiteHandle {
    pub fn site(&self) -> &Arc<Site> {
        &self.0.site
    }

    /// The definitions of the caller's database.
    pub fn view(&self) -> &View {
        self.site().view(self.caller().database)
    }

    /// The site with its latest known placement, so that reads see this handle's own writes.
    pub(crate) fn placed(&self) -> Arc<Site> {
        self.0.placed.lock().clone()
    }

    pub fn caller(&self) -> &Arc<Caller> {
        &self.0.caller
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request {
            caller: self.caller(),
            now: self.0.taken_at,
            zone: &self.site().zone,
            limits: self.limits(),
            is_bound: self.query().map(|query| &query.is_bound),
        }
    }

    pub fn account(&self) -> &Account {
        &self.0.account
    }

    pub fn limits(&self) -> &Limits {
        &self.0.store.limits
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.0.store
    }

    /// A new handle for the same caller, on the site as it is now.
    pub async fn renew(&self) -> Result<Self> {
        self.store().handle(self.caller(), self.account()).await
    }

    /// Lets changes to the site go ahead. After this the handle may only be renewed.
    pub(crate) fn release(&self) {
        self.0.presence.lock().take();
    }

    /// Whether some long work has released the handle, which must then be renewed.
    pub fn is_released(&self) -> bool {
        self.0.presence.lock().is_none()
    }

    /// Whether no older server was left when the handle was taken.
    pub(crate) fn is_upgraded(&self) -> bool {
        self.0.is_upgraded
    }

    /// Brings the site to the newest stored format, which a `feature` needs.
    pub(crate) async fn upgrade(&self, feature: &str) -> Result<()> {
        self.store().upgrade(self.site(), feature).await
    }

    /// Waits until no server uses the keys that some fields had before this version of the site. A write under it would
    /// leave those without their values.
    pub(crate) async fn await_switch(&self) -> Result<()> {
        let mut site = self.site().clone();
        while site.is_switching {
            let switched = tokio::time::timeout(self.limits().request_time(), site.outdated());
            switched.await.map_err(|_| error!(Unavailable, "A field's type is being changed. Try again."))?;
            site = self.store().site(&site.id).await?;
        }
        Ok(())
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
            return Err(self.limits().answer_too_large().into());
        }
        self.site().load.observe(bytes);
        self.account().hold(bytes + ITEM_OVERHEAD_BYTES)
    }

    /// Starts the count of [`Self::spend`] again, for a read that is run once more.
    pub(crate) fn forget_reads(&self) {
        self.0.bytes_read.store(0, Relaxed);
    }

    /// Lets the cache answer reads. Nothing may be written through the handle after this, since they could miss it.
    /// A visitor's query may read from a near member, unless it `is_fresh`.
    pub fn begin_query(&self, is_fresh: bool) {
        self.forget_reads();
        self.0.query.get_or_init(|| Query::new(self, is_fresh));
    }

    pub(crate) fn query(&self) -> Option<&Query> {
        self.0.query.get()
    }

    /// Runs a write with a permit. `work` gets the site's current version, and must write to that version's storage. It
    /// runs in its own task, since a driver future must not be dropped when a client hangs up.
    pub(crate) async fn write<T, F>(&self, work: impl FnOnce(Arc<Site>) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        self.await_switch().await?;
        let permit = self.store().permit(&self.site().key, WriteGate::NoFolds).await?;
        if permit.epoch != self.0.epoch && permit.site.definitions != self.site().definitions {
            refuse!(Unavailable, "The site's definitions changed while this server was cut off. Try again.");
        }
        *self.0.placed.lock() = permit.site.clone();
        let handle = self.clone();
        let write = async move {
            let outcome = handle.account().paced(work(permit.site.clone())).await?;
            handle.store().confirm(permit).await?;
            Ok(outcome)
        };
        self.store().run_to_end(|_| write).await
    }

    /// Changes the site's record, and returns once every server works by the new one. That releases the handle.
    pub(crate) async fn amend_and_publish<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.release();
        let (store, site) = (self.store().clone(), self.site().clone());
        let redefine = async move {
            let same_site = |record: &mut SiteRecord| match record.key == site.key {
                true => Ok((change(record)?, !record.jobs.is_empty())),
                false => Err(no_such_site(&site.id)),
            };
            let (outcome, has_jobs) = store.catalog.amend(&site.id, same_site).await?;
            store.catalog.publish(&site.id, WaitFor::Everything).await?;
            if has_jobs {
                store.jobs.wake();
            }
            Ok(outcome)
        };
        self.store().run_to_end(|_| redefine).await
    }

    /// Counts one request against the site's rate.
    pub fn admit(&self) -> Result<()> {
        self.account().count_request(self.site().limits)?;
        self.account().bill(Activity { requests: 1, ..Activity::default() });
        Ok(())
    }

    /// Counts items that the caller is about to insert, change or remove.
    pub(crate) fn admit_items(&self, count: usize) -> Result<()> {
        self.account().count_writes(self.caller().role, self.site().limits, count)
    }

    /// Leaves the site charged only for the items that a write stored. After a fault, that may be all of them.
    pub(crate) fn refund_unwritten<T>(
        &self,
        outcome: Result<T>,
        written: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        let written =
            outcome.as_ref().map_or_else(|error| if error.code.is_fault() { usize::MAX } else { 0 }, written);
        self.account().refund_writes(self.site().limits, written);
        outcome
    }

    /// Waits behind this server's other writers of some items, each given as its collection's name and its id.
    pub(crate) async fn lock_items(&self, items: &[(&str, &str)]) -> LockedItems {
        let items = Vec::from_iter(items.iter().map(|item| (&self.site().key, self.caller().database, item)));
        self.account().set_delayed(true);
        let locked = self.store().item_locks.lock(items, self.caller().role).await;
        self.account().set_delayed(false);
        locked
    }
}
