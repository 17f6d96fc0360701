//! Concurrent reads of the catalog by id are one query. A rollout makes about ten for each site.

use std::sync::Arc;

use bson::{RawDocumentBuf, doc};
use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::Collection;

use crate::Result;
use crate::mongo::{Batch, Batcher};

pub(super) struct ById(Collection<RawDocumentBuf>);

pub(super) type Reads = Arc<Batcher<ById>>;

pub(super) fn reads_of(database: &mongodb::Database, collection: &str) -> Reads {
    Batcher::new(ById(database.collection(collection)))
}

impl Batch for ById {
    type Key = ();
    type Input = String;
    type Output = Option<RawDocumentBuf>;

    const CAPACITY: usize = 64;

    fn weight(_: &String) -> usize {
        1
    }

    async fn run(&self, (): &(), ids: Vec<String>) -> Result<Vec<Self::Output>> {
        let found: Vec<_> = self.0.find(doc! {"_id": {"$in": &ids}}).await?.try_collect().await?;
        let by_id: HashMap<_, _> =
            found.iter().filter_map(|it| Some((it.get_str("_id").ok()?, it))).collect();
        Ok(ids.iter().map(|id| by_id.get(id.as_str()).copied().cloned()).collect())
    }
}
