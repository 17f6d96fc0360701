//! One of MongoDB's collections.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use bson::{Bson, Document, RawDocumentBuf, doc};
use futures::{Stream, TryStreamExt};
use mongodb::IndexModel;
use mongodb::options::{CommitQuorum, Hint, ReadConcern};

use super::mongo_code;
use crate::Result;

pub(crate) const IDS_PER_COMMAND: usize = 1_000;

/// A MongoDB collection, as opposed to a site's collection. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct PhysicalCollection(Arc<Physical>);

struct Physical {
    identity: String,
    database: mongodb::Database,
    collection: mongodb::Collection<RawDocumentBuf>,
}

#[derive(Default, serde::Deserialize)]
pub(crate) struct Size {
    pub documents: u64,
    /// Uncompressed.
    pub bytes: u64,
    pub index_bytes: u64,
}

impl PhysicalCollection {
    pub fn new(cluster: &str, database: mongodb::Database, name: &str) -> Self {
        let identity = format!("{cluster}/{}.{name}", database.name());
        Self(Arc::new(Physical { identity, collection: database.collection(name), database }))
    }

    /// No other collection, on any cluster, has it.
    pub fn identity(&self) -> &str {
        &self.0.identity
    }

    pub fn database(&self) -> &mongodb::Database {
        &self.0.database
    }

    /// What MongoDB has counted, without reading any document.
    pub async fn size(&self) -> Result<Size> {
        let figure = |name: &str| doc! {"$toLong": format!("$storageStats.{name}")};
        let figures = doc! {"documents": figure("count"), "bytes": figure("size"), "index_bytes": figure("totalIndexSize")};
        let pipeline = [doc! {"$collStats": {"storageStats": {}}}, doc! {"$project": figures}];
        match self.aggregate(pipeline).read_concern(ReadConcern::local()).with_type().await {
            Err(error) if mongo_code::of(&error) == Some(mongo_code::NAMESPACE_NOT_FOUND) => {
                Ok(Size::default())
            }
            found => Ok(found?.try_next().await?.unwrap_or_default()),
        }
    }

    /// Divides a range of ids into filters, each for as many documents as one command should change.
    pub async fn batches(
        &self,
        range: Document,
    ) -> Result<impl Stream<Item = Result<Document>> + Unpin + use<>> {
        let query = self.find(range).projection(doc! {"_id": 1}).hint(Hint::Keys(doc! {"_id": 1}));
        let filter = |batch: Vec<RawDocumentBuf>| {
            let ids = batch.iter().filter_map(|found| Bson::try_from(found.get("_id").ok()??).ok());
            doc! {"_id": {"$in": Vec::from_iter(ids)}}
        };
        let batches = query.batch_size(IDS_PER_COMMAND as u32).await?.try_chunks(IDS_PER_COMMAND);
        Ok(batches.map_ok(filter).map_err(|failed| failed.1.into()))
    }

    /// Creates the collection and the indexes, unless they exist. With `images`, change streams can
    /// give a document as it was before and after each write.
    pub async fn prepare(&self, indexes: Vec<IndexModel>, images: bool) -> Result<()> {
        let create = doc! {"create": self.name(), "changeStreamPreAndPostImages": {"enabled": images}};
        match self.database().run_command(create).await {
            Err(error) if mongo_code::of(&error) != Some(mongo_code::NAMESPACE_EXISTS) => {
                return Err(error.into());
            }
            _ if indexes.is_empty() => {}
            _ => self.build_indexes(indexes).await?,
        }
        Ok(())
    }

    /// Returns once a majority has them. By default MongoDB would wait for a member that is down.
    pub async fn build_indexes(&self, indexes: Vec<IndexModel>) -> mongodb::error::Result<()> {
        self.create_indexes(indexes).commit_quorum(CommitQuorum::Majority).await.map(drop)
    }
}

impl Deref for PhysicalCollection {
    type Target = mongodb::Collection<RawDocumentBuf>;

    fn deref(&self) -> &Self::Target {
        &self.0.collection
    }
}

impl PartialEq for PhysicalCollection {
    fn eq(&self, other: &Self) -> bool {
        self.0.identity == other.0.identity
    }
}

impl Eq for PhysicalCollection {}

impl Hash for PhysicalCollection {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.identity.hash(state);
    }
}
