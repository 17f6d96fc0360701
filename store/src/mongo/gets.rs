//! Concurrent gets from one physical collection are one query, whichever sites they are for.

use std::sync::Arc;

use allot_model::Item;
use bson::{Bson, RawDocumentBuf, doc};
use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::options::Hint;

use super::{batcher::Batch, cluster::Cluster, indexes, physical::PhysicalCollection, reply::items_in};
use crate::Result;

pub(crate) struct Gets {
    pub time_limit: std::time::Duration,
}

impl Batch for Gets {
    type Key = PhysicalCollection;
    /// The collection's cluster, and the compound keys to get.
    type Input = (Arc<Cluster>, Vec<RawDocumentBuf>);
    type Output = Vec<Item>;

    const CAPACITY: usize = 256;

    fn weight((_, keys): &Self::Input) -> usize {
        keys.len()
    }

    async fn run(&self, physical: &PhysicalCollection, calls: Vec<Self::Input>) -> Result<Vec<Vec<Item>>> {
        let find = || async {
            let keys = calls
                .iter()
                .flat_map(|(_, keys)| keys)
                .map(|key| Ok(Bson::Document(key.as_ref().try_into()?)));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            let batch_size = keys.len() as u32 + 1;
            let find = physical.find(doc! {"_id": {"$in": keys}}).hint(Hint::Name(indexes::BY_KEY.into()));
            Result::<_>::Ok(find.batch_size(batch_size).max_time(self.time_limit).batch().await?)
        };
        let mut batches = calls[0].0.read(find).await?;
        let mut items = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            items.extend(items_in(batch)?);
        }
        let by_key: HashMap<_, _> =
            items.iter().filter_map(|item| Some((item.key()?.as_bytes(), item))).collect();
        let found = |(_, keys): &Self::Input| {
            keys.iter().filter_map(|key| by_key.get(key.as_bytes()).copied().cloned()).collect()
        };
        Ok(calls.iter().map(found).collect())
    }
}
