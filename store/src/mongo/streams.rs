//! One change stream for each cluster, shared by all of this server's subscribers there.

use std::{sync::Arc, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};

use allot_model::{Item, MAX_STORED_ITEM_BYTES, Prefix};
use bson::{RawDocumentBuf, Timestamp, doc};
use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::Namespace;
use mongodb::change_stream::event::ChangeStreamEvent;
use mongodb::options::{FullDocumentBeforeChangeType, FullDocumentType};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{cluster::Cluster, physical::PhysicalCollection};
use crate::{Error, Result, error};

/// How far a subscriber may fall behind. The writes are shared, so this is no cost for each subscriber.
const MAX_BACKLOG_BYTES: usize = 32 << 20;

/// An item before and after one write.
pub struct Write {
    pub(crate) before: Option<Item>,
    pub(crate) after: Option<Item>,
    memory: Option<Held>,
}

/// Charges a site for a write's memory until the result is dropped. None if the site has its share already.
pub(crate) type Charge = Box<dyn Fn(usize) -> Option<Held> + Send>;
type Held = Box<dyn Send + Sync>;

impl Write {
    fn weight(&self) -> usize {
        1024 + self.before.iter().chain(&self.after).map(Item::size).sum::<usize>()
    }
}

/// A physical collection, and a prefix in it. A site that is being moved has the same prefix in two.
type Topic = (Namespace, [String; 3]);

/// The running streams, by cluster. One ends when its last subscriber has gone.
#[derive(Default)]
pub(crate) struct Streams(Mutex<HashMap<String, Arc<Stream>>>);

#[derive(Default)]
struct Stream {
    topics: Mutex<HashMap<Topic, Vec<Subscriber>>>,
    ended: tokio_util::sync::CancellationToken,
}

struct Subscriber {
    since: Timestamp,
    charge: Charge,
    sender: mpsc::UnboundedSender<Result<Arc<Write>>>,
    backlog: Arc<AtomicUsize>,
}

/// Receives the writes to one of a site's collections, in order and with none missing.
pub(crate) struct WriteReceiver {
    receiver: mpsc::UnboundedReceiver<Result<Arc<Write>>>,
    backlog: Arc<AtomicUsize>,
    stream: Arc<Stream>,
    topic: Topic,
}

impl Streams {
    pub async fn subscribe(
        &self,
        cluster: &Arc<Cluster>,
        physical: &PhysicalCollection,
        prefix: Prefix<'_>,
        charge: Charge,
    ) -> Result<WriteReceiver> {
        let since =
            physical.database().run_command(doc! {"ping": 1}).await?.get_timestamp("operationTime")?;

        let topic = (
            physical.namespace(),
            [prefix.site, prefix.database.as_str(), prefix.collection].map(String::from),
        );
        let ((sender, receiver), backlog) = (mpsc::unbounded_channel(), Arc::<AtomicUsize>::default());
        let mut streams = self.0.lock();
        loop {
            let stream = streams
                .entry(cluster.name.clone())
                .or_insert_with(|| Stream::start(cluster.clone(), since))
                .clone();
            let mut topics = stream.topics.lock();
            if !stream.ended.is_cancelled() {
                topics.entry(topic.clone()).or_default().push(Subscriber {
                    since,
                    charge,
                    sender,
                    backlog: backlog.clone(),
                });
                return Ok(WriteReceiver { receiver, backlog, stream: stream.clone(), topic });
            }
            streams.remove(&cluster.name);
        }
    }
}

impl Stream {
    fn start(cluster: Arc<Cluster>, since: Timestamp) -> Arc<Self> {
        let stream = Arc::<Self>::default();
        let running = stream.clone();
        tokio::spawn(async move {
            if let Some(Err(error)) = running.ended.run_until_cancelled(running.follow(&cluster, since)).await
            {
                tracing::warn!(%error, cluster = cluster.name, "lost the change stream that feeds subscriptions");
            }
            // Dropping the senders tells the subscribers.
            let mut topics = running.topics.lock();
            running.ended.cancel();
            topics.clear();
        });
        stream
    }

    async fn follow(&self, cluster: &Cluster, since: Timestamp) -> Result<()> {
        let item_writes = doc! {
            "ns.db": cluster.site_databases(),
            "operationType": {"$in": ["insert", "replace", "delete"]},
            "documentKey._id.site": {"$exists": true},
        };
        // An event past MongoDB's 16 MB would end the stream for all sites. This ends only its own subscribers.
        let sizes = ["$fullDocument", "$fullDocumentBeforeChange"]
            .map(|image| doc! {"$ifNull": [{"$bsonSize": image}, 0]});
        let is_too_large = doc! {"$gt": [{"$add": sizes.as_slice()}, 2 * MAX_STORED_ITEM_BYTES as i64]};
        let before =
            doc! {"fullDocumentBeforeChange": {"$cond": [is_too_large, null, "$fullDocumentBeforeChange"]}};
        let pipeline = [doc! {"$match": item_writes}, doc! {"$set": before}];
        let client = cluster.private_client()?;
        let watch = client.watch().pipeline(pipeline).start_at_operation_time(since);
        let watch = watch
            .full_document(FullDocumentType::WhenAvailable)
            .full_document_before_change(FullDocumentBeforeChangeType::WhenAvailable);
        let mut events = watch.await?.with_type::<ChangeStreamEvent<RawDocumentBuf>>();
        while let Some(event) = events.try_next().await? {
            self.deliver(event);
            // A reply holds thousands of events. Subscribers get to run between them.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    fn deliver(&self, event: ChangeStreamEvent<RawDocumentBuf>) -> Option<()> {
        let key = event.document_key.as_ref()?.get_document("_id").ok()?;
        let prefix = ["site", "database", "collectionName"]
            .map(|part| key.get_str(part).unwrap_or_default().to_owned());
        let (namespace, time) = (event.ns?, event.cluster_time?);
        let mut topics = self.topics.lock();
        let subscribers = topics.get_mut(&(Namespace::new(namespace.db, namespace.coll?), prefix))?;

        let mut write = Write {
            before: event.full_document_before_change.map(Item::new),
            after: event.full_document.map(Item::new),
            memory: None,
        };
        write.memory = (subscribers.first()?.charge)(write.weight());
        let is_whole = write.before.is_some()
            || event.operation_type == mongodb::change_stream::event::OperationType::Insert;
        let write = Arc::new(write);
        subscribers.retain(|subscriber| {
            let sent = match subscriber.backlog.load(Relaxed) {
                _ if time <= subscriber.since => return true,
                _ if !is_whole => Err(interrupted()),
                1.. if write.memory.is_none() => Err(interrupted()),
                MAX_BACKLOG_BYTES.. => Err(error!(
                    LimitExceeded,
                    "The subscriber fell {} MiB of changes behind. Subscribe again, and read the list again.",
                    MAX_BACKLOG_BYTES >> 20
                )),
                _ => Ok(write.clone()),
            };
            subscriber.backlog.fetch_add(write.weight(), Relaxed);
            let goes_on = sent.is_ok();
            subscriber.sender.send(sent).is_ok() && goes_on
        });
        Some(())
    }
}

impl WriteReceiver {
    pub async fn next(&mut self) -> Result<Arc<Write>> {
        let write = self.receiver.recv().await.ok_or_else(interrupted)??;
        self.backlog.fetch_sub(write.weight(), Relaxed);
        Ok(write)
    }
}

impl Drop for WriteReceiver {
    fn drop(&mut self) {
        let mut topics = self.stream.topics.lock();
        if let Some(subscribers) = topics.get_mut(&self.topic) {
            subscribers.retain(|subscriber| !Arc::ptr_eq(&subscriber.backlog, &self.backlog));
            if subscribers.is_empty() {
                topics.remove(&self.topic);
            }
        }
        if topics.is_empty() {
            self.stream.ended.cancel();
        }
    }
}

fn interrupted() -> Error {
    error!(Unavailable, "The stream of changes was interrupted. Subscribe again, and read the list again.")
}
