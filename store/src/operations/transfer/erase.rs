//! Erases all that a site has in one place.

use bson::{Document, RawDocumentBuf, doc};
use futures::TryStreamExt;

use super::{fence::Fence, target::commands};
use crate::Result;
use crate::mongo::{DataKind, Part, PhysicalCollection, SiteStorage};

/// Safe to run twice. Pass a fence if the site still exists: it may move back here, and a paused worker must not erase
/// it then.
pub(crate) async fn erase(storage: &SiteStorage, site: &str, mut fence: Option<&mut Fence>) -> Result<()> {
    let Some(items) = storage.pooled_items() else { return drop_collections(storage, site, fence).await };
    let others = DataKind::ALL.map(|kind| (storage[kind].clone(), DataKind::range(site)));
    for (physical, range) in [(items.clone(), Part::all_items(site))].into_iter().chain(others) {
        match fence.as_deref_mut() {
            Some(fence) => delete_in_batches(&physical, range, fence).await?,
            None => _ = physical.delete_many(range).await?,
        }
    }
    Ok(())
}

async fn delete_in_batches(physical: &PhysicalCollection, range: Document, fence: &mut Fence) -> Result<()> {
    let mut batches = physical.batches(range).await?;
    while let Some(batch) = batches.try_next().await? {
        fence.write(physical, &commands(physical, Some(RawDocumentBuf::try_from(batch)?), &[])).await?;
    }
    Ok(())
}

/// A drop cannot run in the fence's transaction. Instead it names the collection's UUID, read while the fence was ours,
/// so it cannot drop a collection that a later worker has created.
async fn drop_collections(storage: &SiteStorage, site: &str, fence: Option<&mut Fence>) -> Result<()> {
    let database = storage[DataKind::Splits].database();
    let listed = database.list_collections().filter(doc! {"name": {"$regex": format!("^{site}@")}}).await?;
    let collections: Vec<_> = listed.try_collect().await?;
    if let Some(fence) = fence {
        fence.check().await?;
    }
    for physical in collections {
        let drop = doc! {"drop": physical.name, "collectionUUID": physical.info.uuid, "writeConcern": {"w": "majority"}};
        database.run_command(drop).await?;
    }
    Ok(())
}
