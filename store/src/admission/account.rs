//! What one request holds of the server's budgets.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::budget::{Budget, Claim, Full};
use super::holder::{Holder, Running};
use super::rates::Counted;
use super::{Activity, Admission, Client, cpu};
use crate::catalog::Lineage;
use crate::{Error, Result, error};

/// Memory is claimed in steps of at least this, so that a small request asks the budget once.
const STEP_BYTES: usize = 64 << 10;

/// All that it holds is given back when its last clone is dropped.
#[derive(Clone)]
pub struct Account(pub(super) Arc<AccountState>);

pub(super) struct AccountState {
    pub admission: Arc<Admission>,
    pub client: Client,
    pub arrival: Instant,
    pub counted: Mutex<Counted>,
    connection: Arc<Holder>,
    memory: Mutex<Memory>,
    running: Mutex<Option<(Claim, Running)>>,
    is_delayed: AtomicBool,
    /// Known once the request has a handle.
    site: OnceLock<Lineage>,
}

struct Memory {
    /// At least `used`.
    claim: Claim,
    used: usize,
    /// The part of `used` that says nothing of how long the request's steps take.
    idle: usize,
    /// How much it needed in all, if that was refused.
    shortfall: Option<usize>,
}

impl Admission {
    pub fn account(self: &Arc<Self>, client: Client, connection: Arc<Holder>) -> Account {
        Account(Arc::new(AccountState {
            admission: self.clone(),
            client,
            arrival: Instant::now(),
            counted: Mutex::default(),
            connection,
            memory: Memory { claim: self.memory.claim(client), used: 0, idle: 0, shortfall: None }.into(),
            running: None.into(),
            is_delayed: false.into(),
            site: OnceLock::new(),
        }))
    }

    /// Refuses what would not fit even on an idle server.
    pub(super) fn require_possible(&self, bytes: usize) -> Result<()> {
        if bytes > self.most_request_bytes() { Err(self.impossible()) } else { Ok(()) }
    }

    fn impossible(&self) -> Error {
        let most = self.most_request_bytes();
        error!(
            LimitExceeded,
            "A request may take {most} bytes of memory (memory-bytes). Send or ask for less."
        )
    }

    /// A little less than the rule lets one client hold, since its connections take some too.
    pub(super) fn most_request_bytes(&self) -> usize {
        self.memory.size / 3 * 2
    }

    pub(super) async fn wait_for_memory(
        &self,
        client: Client,
        arrival: Instant,
        bytes: usize,
    ) -> Result<Claim> {
        let waiting = tokio::time::timeout(self.max_wait, self.memory.wait(client, arrival, move || bytes));
        waiting.await.map_err(|_| overloaded(&self.memory))
    }
}

impl Account {
    /// An empty account, for the same client and connection.
    pub fn another(&self) -> Self {
        self.0.admission.account(self.0.client, self.0.connection.clone())
    }

    /// Waits for the site's earlier imports. If other sites' fill the server, it refuses: they may take hours.
    pub async fn start_import(&self) -> Result<()> {
        let imports = &self.0.admission.imports;
        if imports.claim(self.0.client).grow(1) == Err(Full::Server) {
            return Err(overloaded(imports));
        }
        let claim = imports.wait(self.0.client, self.0.arrival, || 1).await;
        *self.0.running.lock() = Some((claim, self.0.connection.run()));
        Ok(())
    }

    /// Counts the request as under way, or refuses it at once.
    pub fn start(&self) -> Result<()> {
        let requests = &self.0.admission.requests;
        let mut claim = requests.claim(self.0.client);
        claim.grow(1).map_err(|full| match (full, overloaded(requests)) {
            (Full::Server, error) => error,
            (Full::Site, _) => Error::rate_limited(
                "This client has its share of the site's requests under way (max-site-requests).",
                Duration::from_secs(1),
            ),
        })?;
        *self.0.running.lock() = Some((claim, self.0.connection.run()));
        Ok(())
    }

    /// Ends the request's work. It keeps `bytes`, such as those of its answer, for as long as its client takes.
    pub fn finish(&self, bytes: usize) {
        self.0.running.lock().take();
        self.release_to(bytes);
        self.set_evictable(true);
    }

    /// Waits for something that only the client can bring about.
    pub async fn awaiting_client<F: Future>(&self, arrival: F) -> F::Output {
        let mut arrival = std::pin::pin!(arrival);
        if let Poll::Ready(arrived) = futures::poll!(&mut arrival) {
            return arrived;
        }
        self.set_evictable(true);
        let arrived = arrival.await;
        self.set_evictable(false);
        arrived
    }

    /// While a request only waits for its client, one who holds less may have its connection closed.
    fn set_evictable(&self, is_evictable: bool) {
        self.0.memory.lock().claim.set_evictable(is_evictable.then_some(&self.0.connection));
    }

    pub(crate) fn bill_to(&self, site: Lineage) {
        self.0.site.get_or_init(|| site);
    }

    pub(crate) fn bill(&self, more: Activity) {
        self.0.site.get().into_iter().for_each(|site| self.0.admission.meter.add(*site, more));
    }

    /// Counts bytes of an answer towards the site's activity.
    pub fn count_sent(&self, bytes: usize) {
        self.bill(Activity { bytes_sent: bytes as u64, ..Activity::default() });
    }

    pub fn used(&self) -> usize {
        self.0.memory.lock().used
    }

    /// Charges memory that is about to be allocated, or refuses it at once.
    pub fn hold(&self, bytes: usize) -> Result<()> {
        let mut memory = self.0.memory.lock();
        let needed = memory.used + bytes;
        if needed > memory.claim.amount() {
            self.0.admission.require_possible(needed)?;
            let step = (needed - memory.claim.amount()).max(STEP_BYTES).max(needed / 16);
            if memory.shortfall.is_some() || memory.claim.grow(step).is_err() {
                memory.shortfall = memory.shortfall.max(Some(needed));
                return Err(overloaded(&self.0.admission.memory));
            }
        }
        memory.used = needed;
        Ok(())
    }

    /// As [`Self::hold`], for what is worked on only in [`Self::compute`].
    pub(crate) fn hold_idle(&self, bytes: usize) -> Result<()> {
        self.hold(bytes).map(|()| self.0.memory.lock().idle += bytes)
    }

    /// As [`Self::hold`], until the result is dropped. It never asks for more than is possible.
    pub(crate) fn hold_briefly(&self, bytes: usize) -> Result<Claim> {
        let admission = &self.0.admission;
        let (mut claim, mut memory) = (admission.memory.claim(self.0.client), self.0.memory.lock());
        let reserved = memory.claim.amount().saturating_sub(memory.used);
        let bytes = bytes.min(admission.memory.size / 32);
        if bytes > reserved && claim.grow(bytes - reserved).is_err() {
            memory.shortfall = memory.shortfall.max(Some(memory.used + bytes));
            return Err(overloaded(&admission.memory));
        }
        Ok(claim)
    }

    /// Waits until `bytes` more can be held, or as many as are possible.
    pub async fn reserve(&self, bytes: usize) -> Result<()> {
        let AccountState { admission, client, arrival, memory, .. } = &*self.0;
        let (used, wanted) = {
            let mut memory = memory.lock();
            let wanted = (memory.used + bytes).min(admission.most_request_bytes());
            let missing = wanted.saturating_sub(memory.claim.amount());
            if missing == 0 || missing <= STEP_BYTES && memory.claim.grow(STEP_BYTES).is_ok() {
                return Ok(());
            }
            (memory.used, wanted)
        };
        let mut waiting = Box::pin(admission.wait_for_memory(*client, *arrival, wanted.saturating_sub(used)));
        // It joins the queue first, and then gives back what it had reserved. So its client's oldest request gets that,
        // and requests that each hold a part of what they need do not block each other.
        let at_once = futures::poll!(&mut waiting);
        memory.lock().claim.shrink_to(used);
        let more = if let Poll::Ready(more) = at_once { more } else { waiting.await }?;
        memory.lock().claim.merge(more);
        Ok(())
    }

    /// Waits for memory and holds it. If that is much, the work that follows is [paced](Self::paced) to match.
    pub async fn take(&self, bytes: usize) -> Result<()> {
        self.0.admission.require_possible(self.used() + bytes)?;
        self.reserve(bytes).await?;
        self.hold(bytes)?;
        if bytes >= cpu::PACED_BYTES {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Runs a read. If that is refused memory, it gives back what it took, waits for twice as much, and runs again.
    /// Reads that waited while they held their items could block each other for good.
    pub async fn retrying<F: Future>(&self, read: impl Fn() -> F) -> Result<F::Output> {
        let before = self.used();
        loop {
            let outcome = read().await;
            let Some(needed) = self.0.memory.lock().shortfall.take() else { return Ok(outcome) };
            drop(outcome);
            let had = self.0.memory.lock().claim.amount();
            if had >= self.0.admission.most_request_bytes() {
                return Err(self.0.admission.impossible());
            }
            self.release_to(before);
            self.reserve(2 * needed.max(had)).await?;
        }
    }

    /// Forgets what was charged since the request used `bytes`, for an attempt that is made again.
    pub(crate) fn rewind_to(&self, bytes: usize) {
        let mut memory = self.0.memory.lock();
        memory.used = memory.used.min(bytes);
        memory.idle = memory.idle.min(bytes);
    }

    fn release_to(&self, bytes: usize) {
        self.rewind_to(bytes);
        self.0.memory.lock().claim.shrink_to(bytes);
    }

    /// Runs the request's work, sharing the CPU by how much memory it holds. Do not nest this within one task.
    pub fn paced<F: Future>(&self, work: F) -> impl Future<Output = F::Output> {
        let AccountState { admission, client, arrival, memory, .. } = &*self.0;
        let bytes = || {
            let memory = memory.lock();
            memory.used.saturating_sub(memory.idle)
        };
        cpu::paced(&admission.cpu, *client, *arrival, bytes, work)
    }

    /// As [`Self::paced`], for receiving so many bytes. Each poll then copies no more than one buffer of them.
    pub fn receiving<F: Future>(&self, bytes: usize, work: F) -> impl Future<Output = F::Output> {
        let AccountState { admission, client, arrival, .. } = &*self.0;
        cpu::paced(&admission.cpu, *client, *arrival, move || (4 * bytes).min(cpu::LARGE_BYTES / 2), work)
    }

    /// Runs arithmetic that is as much work as parsing so many bytes.
    pub async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.0.admission.compute(self.0.client, self.0.arrival, bytes, work).await
    }

    /// Says that the request is held up by other requests' writes, so that its time limit stands still.
    pub(crate) fn set_delayed(&self, is_delayed: bool) {
        self.0.is_delayed.store(is_delayed, Relaxed);
    }

    pub fn is_delayed(&self) -> bool {
        self.0.is_delayed.load(Relaxed)
    }
}

fn overloaded(budget: &Budget) -> Error {
    budget.count_refusal();
    let error = error!(
        Unavailable,
        "The server is overloaded: this client has its share of its {}. Try again shortly, with less at a time.",
        budget.name
    );
    Error { retry_after: Some(Duration::from_secs(1)), ..error }
}
