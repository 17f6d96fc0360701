//! Gathers what all of a request's metric fields need, so that a dashboard's splits are one query.

use std::collections::HashMap;
use std::hash::Hash;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use allot_store::metrics::{MetricPrefix, Metrics, MonthPart, Outline, Snapshot, Source, Splits};
use allot_store::site::SiteHandle;
use allot_store::{Error, Result, task};
use async_graphql::async_trait::async_trait;
use async_graphql::dataloader::{DataLoader, HashMapCache, Loader};
use async_graphql::runtime::Timer;
use futures::FutureExt;
use futures::future::{self, BoxFuture};
use futures::task::{FutureObj, Spawn, SpawnError};
use parking_lot::Mutex;

/// One for each request. It costs nothing unless the request reads a metric.
#[derive(Clone, Default)]
pub struct MetricReads(Arc<OnceLock<Arc<Loads>>>);

impl MetricReads {
    pub(super) fn source(&self, metrics: &Arc<Metrics>, handle: &SiteHandle) -> Arc<dyn Source> {
        let start = || {
            let (reader, held) = (Reader(Snapshot::new(metrics.clone(), handle.clone())), Held::default());
            let loader = DataLoader::with_cache(reader, held.clone(), NoDelay, HashMapCache::default());
            Arc::new(Loads { loader: loader.max_batch_size(usize::MAX), held })
        };
        self.0.get_or_init(start).clone()
    }
}

struct Loads {
    loader: DataLoader<Reader, HashMapCache>,
    held: Held,
}

impl Loads {
    /// Asks, yields once so that every other field can ask too, and only then lets the batch go. A batch
    /// spawned at once could be run by another thread while the fields were still asking.
    async fn load<K>(&self, keys: Vec<K>) -> Result<HashMap<K, <Reader as Loader<K>>::Value>>
    where
        K: Clone + Eq + Hash + Send + Sync + 'static,
        Reader: Loader<K, Error = Error>,
    {
        let mut loading = pin!(self.loader.load_many(keys));
        loop {
            if let Poll::Ready(loaded) = futures::poll!(&mut loading) {
                return loaded;
            }
            if self.held.0.lock().is_empty() {
                futures::pending!();
            } else {
                tokio::task::yield_now().await;
                self.held.0.lock().drain(..).for_each(|batch| drop(task::spawn(batch)));
            }
        }
    }
}

impl Source for Loads {
    fn snapshot(&self) -> &Snapshot {
        &self.loader.loader().0
    }

    fn outline(&self, metric: MetricPrefix) -> BoxFuture<'_, Result<Arc<Outline>>> {
        async move { Ok(self.load(vec![metric]).await?.into_values().next().unwrap_or_default()) }.boxed()
    }

    fn months(&self, keys: Vec<MonthPart>) -> BoxFuture<'_, Result<HashMap<MonthPart, Arc<Splits>>>> {
        self.load(keys).boxed()
    }
}

struct Reader(Snapshot);

#[async_trait]
impl Loader<MetricPrefix> for Reader {
    type Value = Arc<Outline>;
    type Error = Error;

    async fn load(&self, metrics: &[MetricPrefix]) -> Result<HashMap<MetricPrefix, Self::Value>> {
        self.0.outlines(metrics).await
    }
}

#[async_trait]
impl Loader<MonthPart> for Reader {
    type Value = Arc<Splits>;
    type Error = Error;

    async fn load(&self, keys: &[MonthPart]) -> Result<HashMap<MonthPart, Self::Value>> {
        self.0.months(keys).await
    }
}

/// The batches that the DataLoader has asked to spawn.
#[derive(Clone, Default)]
struct Held(Arc<Mutex<Vec<FutureObj<'static, ()>>>>);

impl Spawn for Held {
    fn spawn_obj(&self, batch: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.0.lock().push(batch);
        Ok(())
    }
}

/// Tokio's timer would add a millisecond or two to each batch.
struct NoDelay;

impl Timer for NoDelay {
    fn delay(&self, _: Duration) -> BoxFuture<'static, ()> {
        future::ready(()).boxed()
    }
}
