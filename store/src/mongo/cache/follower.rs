//! Learns from a cluster's change stream when each collection was last written.
//!
//! The stream is read only on demand. A *check* asks the primary for the time of its latest committed write, under the
//! same rules as any read, and then has the stream read up to that time. What is committed has one history, so this
//! holds whichever member the stream is on, and however its replies are cut.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use bson::{Timestamp, doc};
use mongodb::change_stream::{ChangeStream, event::ResumeToken};
use serde::Deserialize;
use tokio::{sync::watch, time::sleep, time::timeout};

use super::{KEPT_FOR, Source};
use crate::mongo::tick::{SharedTick, Tick};
use crate::mongo::{Batch, Cluster};
use crate::{Error, Result};

/// Collections share these by hash, so that they take no memory for each site. Sharing one only costs misses.
const SLOTS: usize = 1 << 17;
/// A check is made this often unasked, so that the next has little to read, and so that near reads need none.
const IDLE_CHECKS: Duration = Duration::from_millis(500);
/// A stream that takes longer to catch up is opened anew.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);
/// How long a check waits for the stream, beside three round trips.
const CHECK_TIMEOUT: Duration = Duration::from_millis(20);
/// After a check that timed out, reads go to MongoDB for so long.
const BYPASS_FOR: Duration = Duration::from_millis(100);

const FIRST: Timestamp = Timestamp { time: 0, increment: 0 };

/// Where writes to one source are noted: those to its items, and those to its physical collection as a whole.
pub(super) type Slots = [usize; 2];

pub(super) struct Follower {
    cluster: Arc<Cluster>,
    hasher: foldhash::fast::RandomState,
    /// When the stream last named a collection of each slot.
    written: Box<[SharedTick]>,
    /// The stream tells of every write that a read begun after this did not see.
    open_since: SharedTick,
    /// When the latest check that passed began.
    checked: SharedTick,
    behind_until: SharedTick,
    needed_until: SharedTick,
    is_running: AtomicBool,
    /// Times in the cluster's log: how far checks want the stream read, and how far it is.
    wanted: watch::Sender<Timestamp>,
    reached: watch::Sender<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    cluster_time: Timestamp,
    /// Absent if a physical collection was dropped or renamed.
    site: Option<(String, String, String)>,
    physical: Vec<Option<String>>,
}

impl Follower {
    pub fn new(cluster: Arc<Cluster>) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            hasher: Default::default(),
            written: std::iter::repeat_with(SharedTick::default).take(SLOTS).collect(),
            open_since: SharedTick::new(Tick::NEVER),
            checked: Default::default(),
            behind_until: Default::default(),
            needed_until: Default::default(),
            is_running: false.into(),
            wanted: watch::Sender::new(FIRST),
            reached: watch::Sender::new(FIRST),
        })
    }

    pub fn slots_of(&self, Source { physical, prefix }: &Source<'_>) -> Slots {
        [self.slot((prefix.site, prefix.database.as_str(), prefix.collection)), self.slot(physical.name())]
    }

    /// What was read from some sources after this is right, as of the last check.
    pub fn unchanged_since(&self, sources: &[Slots]) -> Tick {
        sources.iter().flatten().map(|slot| self.written[*slot].get()).fold(self.open_since.get(), Tick::max)
    }

    pub fn was_checked_after(&self, tick: Tick) -> bool {
        self.checked.get() > tick
    }

    /// Whether a check is likely to pass soon.
    pub fn is_keeping_up(&self) -> bool {
        self.behind_until.get() < Tick::now() && self.cluster.is_up()
    }

    /// Call it when a check has taken too long.
    pub fn bypass(&self) {
        self.behind_until.raise(Tick::now().plus(BYPASS_FOR));
    }

    /// Has the stream followed for as long as an entry that is used now may be kept.
    pub fn keep_running(self: &Arc<Self>) {
        self.needed_until.raise(Tick::now().plus(KEPT_FOR));
        if !self.is_running.load(SeqCst) && !self.is_running.swap(true, SeqCst) {
            tokio::spawn(self.clone().run());
        }
    }

    fn slot(&self, name: impl Hash) -> usize {
        self.hasher.hash_one(name) as usize % SLOTS
    }

    async fn run(self: Arc<Self>) {
        let outcome = self.follow().await;
        self.open_since.set(Tick::NEVER);
        if let Err(error) = outcome {
            tracing::warn!(%error, cluster = self.cluster.name, "lost the change stream that cached reads need");
            sleep(GIVE_UP_AFTER).await;
        }
        self.is_running.store(false, SeqCst);
    }

    async fn follow(&self) -> Result<()> {
        // Left to itself, a stream would start after writes that are not yet committed, and that reads do not see.
        let from = self.committed().await?;
        let term = self.cluster.term();
        let (mut stream, mut demand) = (self.open(from).await?, self.wanted.subscribe());
        self.open_since.set(Tick::now());
        self.reached.send_replace(from);
        // After an election the stream would stay on the old primary, which may lag.
        while Tick::now() < self.needed_until.get() && self.cluster.term() == term {
            let reached = *self.reached.borrow();
            let wanted = async { demand.wait_for(|wanted| *wanted > reached).await.map(|wanted| *wanted) };
            let (wanted, began) = match timeout(IDLE_CHECKS, wanted).await {
                Ok(wanted) => (wanted.map_err(Error::internal)?, Tick::FIRST),
                Err(_) => {
                    let began = Tick::now();
                    (self.committed().await?, began)
                }
            };
            let caught_up = timeout(GIVE_UP_AFTER, self.read_up_to(&mut stream, wanted)).await;
            self.reached.send_replace(caught_up.map_err(|_| Error::unavailable())??.max(reached));
            self.checked.raise(began);
        }
        Ok(())
    }

    async fn committed(&self) -> Result<Timestamp> {
        self.cluster.committed(&self.cluster.client).await
    }

    async fn open(&self, from: Timestamp) -> Result<ChangeStream<Change>> {
        let kinds = [
            doc! {"documentKey._id.site": {"$exists": true}},
            doc! {"operationType": {"$in": ["drop", "rename"]}},
        ];
        let prefix = ["site", "database", "collectionName"].map(|part| format!("$documentKey._id.{part}"));
        let pipeline = [
            doc! {"$match": {"ns.db": self.cluster.site_databases(), "$or": kinds.as_slice()}},
            doc! {"$project": {
                "clusterTime": 1,
                "site": {"$cond": ["$documentKey", prefix.as_slice(), null]},
                "physical": {"$cond": ["$documentKey", [], ["$ns.coll", "$to.coll"]]},
            }},
        ];
        let client = self.cluster.private_client()?;
        let watch = client.watch().pipeline(pipeline).start_at_operation_time(from);
        Ok(watch.max_await_time(Duration::ZERO).batch_size(5000).await?.with_type())
    }

    /// Returns a time up to which every change is noted, which is `wanted` or later.
    async fn read_up_to(&self, stream: &mut ChangeStream<Change>, wanted: Timestamp) -> Result<Timestamp> {
        loop {
            let Some(Change { cluster_time, site, physical }) = stream.next_if_any().await? else {
                match stream.resume_token().and_then(|token| time_of(&token)) {
                    Some(scanned) if scanned >= wanted => return Ok(scanned),
                    Some(_) if stream.is_alive() => sleep(Duration::from_millis(1)).await,
                    _ => return Err(Error::internal("the stream does not say how far it has come")),
                }
                continue;
            };
            let items = site.iter().map(|(site, database, key)| self.slot((&**site, &**database, &**key)));
            let dropped = physical.iter().flatten().map(|name| self.slot(name.as_str()));
            items.chain(dropped).for_each(|slot| self.written[slot].raise(Tick::now()));
            // The changes of one transaction have one time, so only a later one shows that `wanted` is whole.
            if cluster_time > wanted {
                return Ok(wanted);
            }
            tokio::task::consume_budget().await;
        }
    }

    async fn check(&self) -> Result<()> {
        let (began, sent) = (Tick::now(), Instant::now());
        let (committed, mut reached) = (self.committed().await?, self.reached.subscribe());
        self.wanted.send_if_modified(|wanted| committed > std::mem::replace(wanted, committed.max(*wanted)));
        match timeout(CHECK_TIMEOUT + 3 * sent.elapsed(), reached.wait_for(|reached| *reached >= committed))
            .await
        {
            Ok(Ok(_)) => self.checked.raise(began),
            _ => self.bypass(),
        }
        Ok(())
    }
}

/// A token's `_data` is hexadecimal: a type's byte, and then the time that the stream has scanned up to.
fn time_of(token: &ResumeToken) -> Option<Timestamp> {
    let token = bson::serialize_to_document(token).ok()?;
    let time = u64::from_str_radix(token.get_str("_data").ok()?.strip_prefix("82")?.get(..16)?, 16).ok()?;
    Some(Timestamp { time: (time >> 32) as u32, increment: time as u32 })
}

/// One check serves all the reads that wait for one, whatever their sites.
pub(super) struct Checks(pub Arc<Follower>);

impl Batch for Checks {
    type Key = ();
    type Input = ();
    type Output = ();

    const CAPACITY: usize = 10_000;
    /// A check costs the same however many wait for it.
    const CROWD: usize = Self::CAPACITY;

    fn weight((): &()) -> usize {
        1
    }

    async fn run(&self, (): &(), calls: Vec<()>) -> Result<Vec<()>> {
        self.0.check().await.and(Ok(calls))
    }
}
