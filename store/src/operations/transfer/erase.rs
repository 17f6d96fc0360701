//! Erases all that a site has in one place.

use bson::{Document, RawArrayBuf, doc, rawdoc};
use futures::TryStreamExt;
use mongodb::options::Hint;

use super::{fence::Fence, target::commands};
use crate::Result;
use crate::mongo::{DataKind, Part, PhysicalCollection, SiteStorage};

const IDS_PER_DELETE: i64 = 1_000;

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
    let query = physical.find(range).projection(doc! {"_id": 1}).hint(Hint::Keys(doc! {"_id": 1}));
    let mut batches = query.batch_size(IDS_PER_DELETE as u32).await?.try_chunks(IDS_PER_DELETE as usize);
    while let Some(batch) = batches.try_next().await.map_err(|failed| failed.1)? {
        let keys = RawArrayBuf::from_iter(batch.iter().filter_map(|found| found.get("_id").ok()?));
        fence.write(physical, &commands(physical, Some(rawdoc! {"_id": {"$in": keys}}), &[])).await?;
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
