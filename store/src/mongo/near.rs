//! Reads from a member of the replica set that is close to this server, while it is known to be recent.
//!
//! A *probe* asks the primary for the time of its latest committed write, and waits until the member has that write. The
//! member then has all that was acknowledged before the probe began. No clocks are compared.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bson::{Document, Timestamp, doc};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use itertools::Itertools;
use mongodb::options::{ClientOptions, DatabaseOptions, ReadConcern, SelectionCriteria, ServerAddress};
use mongodb::raw_batch_cursor::{RawBatch, SessionRawBatchCursor};
use mongodb::{Client, ClientSession, ServerInfo};
use tokio::{sync::watch, time::sleep, time::timeout};

use super::tick::{SharedTick, Tick};
use super::{Cluster, Horizon, PhysicalCollection, mongo_code};
use crate::Result;

/// Of the 5 s that are promised, one is left for the read itself.
pub(super) const MAX_AGE: Duration = Duration::from_secs(4);
const PROBE_PAUSE: Duration = Duration::from_millis(200);
/// A member that takes longer to get a write is dropped.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a read waits for a member that the driver has lost.
const SELECTION_TIMEOUT: Duration = Duration::from_millis(250);
/// Failed reads are logged at most this often.
const WARNING_PAUSE: Duration = Duration::from_secs(10);

/// Why a probe failed. Unlike the store's errors, it is not logged when it is made.
type Unusable = Box<dyn std::error::Error + Send + Sync>;

/// One of the `tags` of a replica set's member.
#[derive(Clone, Debug)]
pub struct Tag {
    name: String,
    value: String,
}

impl FromStr for Tag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pair = text
            .split('=')
            .collect_tuple::<(_, _)>()
            .filter(|(name, value)| !name.is_empty() && !value.is_empty());
        let (name, value) = pair.ok_or("give one tag's name and its value, as in region=eu")?;
        Ok(Self { name: name.into(), value: value.into() })
    }
}

impl Tag {
    fn is_on(&self, member: &ServerInfo<'_>) -> bool {
        member.tags().is_some_and(|tags| tags.get(&self.name) == Some(&self.value))
    }
}

pub(crate) struct Near {
    tag: Tag,
    client: Client,
    member: watch::Sender<Option<Arc<Member>>>,
    next_warning: SharedTick,
}

/// What the last probe found.
pub(crate) struct Member {
    client: Client,
    address: ServerAddress,
    only_here: SelectionCriteria,
    /// When the probe began, and the latest committed write then.
    probed: Tick,
    time: Timestamp,
}

/// One read from the member.
pub(crate) struct Reading {
    pub member: Arc<Member>,
    pub session: ClientSession,
}

impl Near {
    pub(super) fn new(tag: Tag, mut options: ClientOptions) -> mongodb::error::Result<Self> {
        options.server_selection_timeout = Some(SELECTION_TIMEOUT);
        Ok(Self {
            tag,
            client: Client::with_options(options)?,
            member: watch::Sender::new(None),
            next_warning: Default::default(),
        })
    }

    /// The member, if it may answer a query's next read. A query keeps to the probe that it met first.
    pub(super) fn member(&self, horizon: &Horizon) -> Option<Arc<Member>> {
        let is_fit = |member: &Arc<Member>| horizon.is_near && member.probed > horizon.get();
        let latest = self.member.borrow().clone().filter(is_fit)?;
        Some(horizon.member.get_or_init(|| latest).clone()).filter(is_fit)
    }

    /// None if the primary must answer.
    pub async fn reading(&self, horizon: &Horizon) -> Result<Option<Reading>> {
        let Some(member) = self.member(horizon) else { return Ok(None) };
        Ok(Some(Reading { session: member.session().await?, member }))
    }

    /// None if the member fails or falls silent, so that the primary must answer after all.
    pub async fn unless_it_fails<T>(
        &self,
        read: impl Future<Output = mongodb::error::Result<T>>,
    ) -> Result<Option<T>> {
        let mut member = self.member.subscribe();
        let is_dropped = async { drop(member.wait_for(Option::is_none).await) };
        let outcome = tokio::select! {
            () = is_dropped => return Ok(None),
            outcome = read => outcome,
        };
        let asks_too_much = |code| code == mongo_code::TIME_LIMIT || mongo_code::TOO_LARGE.contains(&code);
        match outcome {
            Err(error) if !mongo_code::of(&error).is_some_and(asks_too_much) => {
                if self.next_warning.get() < Tick::now() {
                    self.next_warning.raise(Tick::now().plus(WARNING_PAUSE));
                    tracing::warn!(%error, "a read failed on the near member, and went to the primary");
                }
                Ok(None)
            }
            outcome => Ok(Some(outcome?)),
        }
    }

    /// Stays with one member for as long as it keeps up, and then tries each of the others that have the tag.
    pub async fn keep_probing(&self, cluster: &Cluster) {
        let (mut tried, mut has_warned) = (Vec::new(), false);
        loop {
            let error: Unusable = match timeout(PROBE_TIMEOUT, self.choose(tried.clone())).await {
                Ok(Ok(address)) => {
                    let error = self.follow(cluster, &address).await;
                    has_warned &= self.member.send_replace(None).is_none();
                    tried.push(address);
                    error
                }
                _ => {
                    tried.clear();
                    format!("no member with the tag {}={} of --near answers", self.tag.name, self.tag.value)
                        .into()
                }
            };
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%error, cluster = cluster.name, "visitors read from the primary, not from a near member");
            }
            sleep(PROBE_PAUSE).await;
        }
    }

    /// The driver takes one of the closest.
    async fn choose(&self, tried: Vec<ServerAddress>) -> Result<ServerAddress, Unusable> {
        let (tag, admin) = (self.tag.clone(), self.client.database("admin"));
        let is_fit = move |member: &ServerInfo<'_>| tag.is_on(member) && !tried.contains(member.address());
        let hello = admin.run_command(doc! {"hello": 1});
        let hello = hello.selection_criteria(SelectionCriteria::Predicate(Arc::new(is_fit))).await?;
        Ok(hello.get_str("me")?.parse()?)
    }

    /// Offers a member to queries until a probe fails.
    async fn follow(&self, cluster: &Cluster, address: &ServerAddress) -> Unusable {
        loop {
            let member = match timeout(PROBE_TIMEOUT, self.probe(cluster, address)).await {
                Ok(Ok(member)) => member,
                Ok(Err(error)) => return error,
                Err(_) => return format!("{address} lags, or does not answer").into(),
            };
            if self.member.send_replace(Some(Arc::new(member))).is_none() {
                tracing::info!(cluster = cluster.name, %address, "visitors read from a near member");
            }
            sleep(PROBE_PAUSE).await;
        }
    }

    async fn probe(&self, cluster: &Cluster, address: &ServerAddress) -> Result<Member, Unusable> {
        let (tag, wanted) = (self.tag.clone(), address.clone());
        let is_it = move |member: &ServerInfo<'_>| *member.address() == wanted && tag.is_on(member);
        let (only_here, probed) = (SelectionCriteria::Predicate(Arc::new(is_it)), Tick::now());
        // Through this client, which thereby learns the cluster's time that the member needs with a read.
        let time = cluster.committed(&self.client).await?;
        let member =
            Member { client: self.client.clone(), address: address.clone(), only_here, probed, time };
        let (barrier, mut session) = (member.database(&cluster.prefix), member.session().await?);
        let barrier = barrier.collection::<Document>("barrier");
        // Longer than the probe waits, so that the log gives a plain cause.
        barrier.find_one(doc! {}).max_time(PROBE_TIMEOUT + PROBE_PAUSE).session(&mut session).await?;
        Ok(member)
    }
}

impl Member {
    /// Its reads see the data as of the probe, so they agree with each other even while the member catches up.
    async fn session(&self) -> mongodb::error::Result<ClientSession> {
        self.client.start_session().snapshot(true).snapshot_time(self.time).await
    }

    fn database(&self, name: &str) -> mongodb::Database {
        let options = DatabaseOptions::builder().selection_criteria(self.only_here.clone());
        self.client.database_with_options(name, options.read_concern(ReadConcern::snapshot()).build())
    }

    /// The member's copy of a collection.
    pub fn copy_of(&self, physical: &PhysicalCollection) -> PhysicalCollection {
        PhysicalCollection::new(
            &self.address.to_string(),
            self.database(physical.database().name()),
            physical.name(),
        )
    }
}

impl Reading {
    pub fn batches(
        self,
        cursor: SessionRawBatchCursor,
    ) -> BoxStream<'static, mongodb::error::Result<RawBatch>> {
        let next = |(mut cursor, mut session): (SessionRawBatchCursor, ClientSession)| async move {
            let batch = cursor.stream(&mut session).next().await?;
            Some((batch, (cursor, session)))
        };
        stream::unfold((cursor, self.session), next).boxed()
    }
}
