//! Writes a site to where it is going to lie.

use std::sync::Arc;

use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};

use super::{Chunk, Fence, erase};
use crate::{
    Placement, Result,
    definitions::{Collection, Definitions},
    jobs::Lock,
    placement::Home,
    shelf::Shelf,
};

pub(crate) struct Target {
    home: Home,
    site: String,
    fence: Fence,
    prepared: Vec<Arc<Collection>>,
}

impl Target {
    /// Starts from nothing, whatever an earlier attempt left there.
    pub async fn clear(lock: &Lock, site: &str, placement: &Placement) -> Result<Self> {
        let home = lock.store.home(placement, site)?;
        let mut fence = Fence::raise(lock, &home.cluster).await?;
        erase(&home, site, Some(&mut fence)).await?;
        home.prepare().await?;
        Ok(Self { home, site: site.to_owned(), fence, prepared: Vec::new() })
    }

    pub fn is_prepared_for(&self, definitions: &Definitions) -> bool {
        self.prepared == definitions.collections
    }

    pub async fn prepare(&mut self, definitions: &Definitions) -> Result<()> {
        for collection in &definitions.collections {
            if !self.prepared.contains(collection) {
                self.home.prepare_collection(collection).await?;
            }
        }
        self.prepared.clone_from(&definitions.collections);
        Ok(())
    }

    /// An item may bring a unique value that another still has here. That one was read earlier, so it has
    /// changed since and will come again: it is dropped.
    pub async fn put(&mut self, chunk: &Chunk) -> Result<()> {
        let shelf = chunk.part.shelf(&self.home);
        let stale = RawArrayBuf::from_iter(chunk.stale.iter().map(|id| chunk.part.key(&self.site, id)));
        let stale = (!stale.is_empty()).then(|| rawdoc! {"_id": {"$in": stale}});
        let mut steps = vec![(stale, chunk.documents.as_slice())];
        while let Some((doomed, documents)) = steps.pop() {
            if let Some(clash) =
                self.fence.write(&shelf, &commands(&shelf, doomed.clone(), documents)).await?
            {
                let (before, rest) = documents.split_at(clash.index);
                steps.push((Some(RawDocumentBuf::try_from(&clash.holder)?), rest));
                steps.push((doomed, before));
            }
        }
        Ok(())
    }
}

pub(super) fn commands(
    shelf: &Shelf,
    doomed: Option<RawDocumentBuf>,
    documents: &[RawDocumentBuf],
) -> Vec<RawDocumentBuf> {
    let delete =
        doomed.map(|filter| rawdoc! {"delete": shelf.name(), "deletes": [{"q": filter, "limit": 0}]});
    let documents = RawArrayBuf::from_iter(documents);
    let insert = (!documents.is_empty()).then(|| rawdoc! {"insert": shelf.name(), "documents": documents});
    delete.into_iter().chain(insert).collect()
}
