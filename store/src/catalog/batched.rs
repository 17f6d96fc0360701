//! Concurrent reads of the catalog by id are one command, and so are concurrent writes. A rollout makes a dozen for each site.

use std::sync::Arc;

use bson::{RawDocumentBuf, doc};
use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::error::{ErrorKind, PartialBulkWriteResult};
use mongodb::{Client, Collection, options::WriteModel, results::VerboseBulkWriteResult};

use crate::mongo::{Batch, Batcher, mongo_code};
use crate::{Error, Result};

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

struct Together(Client);

#[derive(Clone)]
pub(super) struct Writes(Arc<Batcher<Together>>);

pub(super) fn writes_of(database: &mongodb::Database) -> Writes {
    Writes(Batcher::new(Together(database.client().clone())))
}

impl Batch for Together {
    type Key = ();
    type Input = WriteModel;
    /// Whether an update or a replacement found its document, or made one. False if that would repeat a unique value.
    type Output = Result<bool>;

    const CAPACITY: usize = 64;

    fn weight(_: &WriteModel) -> usize {
        1
    }

    async fn run(&self, (): &(), writes: Vec<WriteModel>) -> Result<Vec<Self::Output>> {
        let mut outcomes = vec![Ok(false); writes.len()];
        let results = match self.0.bulk_write(writes).verbose_results().ordered(false).await {
            Ok(results) => results,
            Err(error) => match &*error.kind {
                ErrorKind::BulkWrite(failed)
                    if failed.write_concern_errors.is_empty()
                        && std::error::Error::source(&error).is_none() =>
                {
                    for (at, _) in
                        failed.write_errors.iter().filter(|(_, it)| it.code != mongo_code::DUPLICATE_KEY)
                    {
                        outcomes[*at] = Err(Error::from(error.clone()));
                    }
                    match &failed.partial_result {
                        Some(PartialBulkWriteResult::Verbose(results)) => results.clone(),
                        _ => VerboseBulkWriteResult::default(),
                    }
                }
                _ => return Err(error.into()),
            },
        };
        for (at, result) in results.update_results {
            outcomes[at] = Ok(result.matched_count == 1 || result.upserted_id.is_some());
        }
        Ok(outcomes)
    }
}

impl Writes {
    pub(super) async fn write(&self, write: impl Into<WriteModel>) -> Result<bool> {
        self.0.submit(&(), write.into()).await?
    }
}
