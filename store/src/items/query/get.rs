//! Items by id. Concurrent gets of one physical collection are one query, whichever sites they are for.

use std::sync::Arc;

use bson::{Bson, RawDocumentBuf, doc};
use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::options::Hint;

use crate::{
    Result,
    batch::Batch,
    cluster::Cluster,
    items::{Item, Items, index},
    shelf::Shelf,
};

impl Items {
    /// Those of the items that exist for the caller, in any order. `ids` has no repeats.
    pub async fn get(&self, ids: &[&str]) -> Result<Vec<Item>> {
        let (readable, partition, shares) = (self.readable()?, self.partition(), self.visit.shares());
        let mut items = Vec::new();
        let mut keep = |item: Item| {
            shares.observe(item.size());
            if readable.is_everything() || readable.matches(&item.row()) {
                self.visit.spend(item.size())?;
                // A copy, or it would keep the whole reply in memory, with others' items and hidden ones.
                items.push(Item::new(item.stored().to_owned()));
            }
            Ok(true)
        };
        // No longer id is ever stored.
        let ids = Vec::from_iter(ids.iter().copied().filter(|id| id.len() <= self.limits().max_name_bytes));
        let share = shares.take(ids.len()).await;
        if share.is_none() || partition.transaction.is_some() {
            let _turn = if share.is_none() { Some(partition.turn().await) } else { None };
            Box::pin(partition.find_by_ids(ids, &mut keep)).await?;
        } else if !ids.is_empty() {
            let keys = ids.iter().map(|id| partition.prefix().raw_key(id)).collect();
            for item in self
                .visit
                .store()
                .items
                .gets
                .submit(&partition.shelf, (partition.site.home.cluster.clone(), keys))
                .await?
            {
                keep(item)?;
            }
        }
        Ok(items)
    }
}

pub(crate) struct Gets {
    pub time_limit: std::time::Duration,
}

impl Batch for Gets {
    type Key = Shelf;
    /// The shelf's cluster, and compound keys.
    type Input = (Arc<Cluster>, Vec<RawDocumentBuf>);
    type Output = Vec<Item>;

    const CAPACITY: usize = 256;

    fn weight((_, keys): &Self::Input) -> usize {
        keys.len()
    }

    async fn run(&self, shelf: &Shelf, calls: Vec<Self::Input>) -> Result<Vec<Vec<Item>>> {
        let find = || async {
            let keys = calls
                .iter()
                .flat_map(|(_, keys)| keys)
                .map(|key| Ok(Bson::Document(key.as_ref().try_into()?)));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            let batch_size = keys.len() as u32 + 1;
            let find = shelf.find(doc! {"_id": {"$in": keys}}).hint(Hint::Name(index::BY_KEY.into()));
            Result::<_>::Ok(find.batch_size(batch_size).max_time(self.time_limit).batch().await?)
        };
        let mut batches = calls[0].0.read(find).await?;
        let mut items = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            items.extend(Item::all_in(batch)?);
        }
        let by_key: HashMap<_, _> =
            items.iter().filter_map(|item| Some((item.key()?.as_bytes(), item))).collect();
        let found = |(_, keys): &Self::Input| {
            keys.iter().filter_map(|key| by_key.get(key.as_bytes()).copied().cloned()).collect()
        };
        Ok(calls.iter().map(found).collect())
    }
}
