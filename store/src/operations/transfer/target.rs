//! Writes a site to where it is going to lie.

use std::sync::Arc;

use allot_model::{Collection, Definitions};
use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};

use super::{erase::erase, fence::Fence};
use crate::Result;
use crate::mongo::{Chunk, PhysicalCollection, Placement, SiteStorage};
use crate::site::JobLock;

pub(crate) struct Target {
    storage: SiteStorage,
    site: String,
    fence: Fence,
    prepared: Vec<Arc<Collection>>,
}

impl Target {
    /// Starts from nothing, whatever an earlier attempt left there.
    pub async fn clear(lock: &JobLock, site: &str, placement: &Placement) -> Result<Self> {
        let storage = lock.store.clusters.storage(placement, site)?;
        let mut fence = Fence::raise(lock, &storage.cluster).await?;
        erase(&storage, site, Some(&mut fence)).await?;
        storage.prepare().await?;
        Ok(Self { storage, site: site.to_owned(), fence, prepared: Vec::new() })
    }

    pub fn is_prepared_for(&self, definitions: &Definitions) -> bool {
        self.prepared == definitions.collections
    }

    pub async fn prepare(&mut self, definitions: &Definitions) -> Result<()> {
        for collection in &definitions.collections {
            if !self.prepared.contains(collection) {
                self.storage.prepare_collection(collection).await?;
            }
        }
        self.prepared.clone_from(&definitions.collections);
        Ok(())
    }

    /// An item may have a unique value that another item in the target still holds. The other must have changed since
    /// it was copied, and will be copied again, so it is deleted.
    pub async fn put(&mut self, chunk: &Chunk) -> Result<()> {
        let physical = chunk.part.physical(&self.storage);
        let stale = RawArrayBuf::from_iter(chunk.stale.iter().map(|id| chunk.part.key(&self.site, id)));
        let stale = (!stale.is_empty()).then(|| rawdoc! {"_id": {"$in": stale}});
        let mut steps = vec![(stale, chunk.documents.as_slice())];
        while let Some((doomed, documents)) = steps.pop() {
            if let Some(duplicate) =
                self.fence.write(&physical, &commands(&physical, doomed.clone(), documents)).await?
            {
                let (before, rest) = documents.split_at(duplicate.index);
                steps.push((Some(RawDocumentBuf::try_from(&duplicate.holder)?), rest));
                steps.push((doomed, before));
            }
        }
        Ok(())
    }
}

pub(super) fn commands(
    physical: &PhysicalCollection,
    doomed: Option<RawDocumentBuf>,
    documents: &[RawDocumentBuf],
) -> Vec<RawDocumentBuf> {
    let delete =
        doomed.map(|filter| rawdoc! {"delete": physical.name(), "deletes": [{"q": filter, "limit": 0}]});
    let documents = RawArrayBuf::from_iter(documents);
    let insert = (!documents.is_empty()).then(|| rawdoc! {"insert": physical.name(), "documents": documents});
    delete.into_iter().chain(insert).collect()
}
