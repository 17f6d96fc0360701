//! Erases all that a site has in one place.

use bson::{Document, RawArrayBuf, doc, rawdoc};
use futures::TryStreamExt;
use mongodb::options::Hint;

use super::{Fence, Part, target::commands};
use crate::{Result, placement::Home, shelf::Shelf};

const IDS_PER_DELETE: i64 = 1_000;

/// It can run twice. A site that still exists may come back to the place, so erasing it takes a fence.
pub(crate) async fn erase(home: &Home, site: &str, mut fence: Option<&mut Fence>) -> Result<()> {
    let Some(items) = home.pooled_items() else { return drop_shelves(home, site, fence).await };
    let fixed = Part::FIXED.map(|part| (part.shelf(home), part.range(site)));
    for (shelf, range) in [(items.clone(), Part::all_items(site))].into_iter().chain(fixed) {
        match fence.as_deref_mut() {
            Some(fence) => delete_in_batches(&shelf, range, fence).await?,
            None => _ = shelf.delete_many(range).await?,
        }
    }
    Ok(())
}

async fn delete_in_batches(shelf: &Shelf, range: Document, fence: &mut Fence) -> Result<()> {
    let query = shelf.find(range).projection(doc! {"_id": 1}).hint(Hint::Keys(doc! {"_id": 1}));
    let mut batches = query.batch_size(IDS_PER_DELETE as u32).await?.try_chunks(IDS_PER_DELETE as usize);
    while let Some(batch) = batches.try_next().await.map_err(|failed| failed.1)? {
        let keys = RawArrayBuf::from_iter(batch.iter().filter_map(|found| found.get("_id").ok()?));
        fence.write(shelf, &commands(shelf, Some(rawdoc! {"_id": {"$in": keys}}), &[])).await?;
    }
    Ok(())
}

/// A drop cannot be part of a transaction. It names the collection's UUID instead, as read while the fence
/// stood: a later worker starts by dropping that collection, and its own has another.
async fn drop_shelves(home: &Home, site: &str, fence: Option<&mut Fence>) -> Result<()> {
    let database = home.splits.database();
    let listed = database.list_collections().filter(doc! {"name": {"$regex": format!("^{site}@")}}).await?;
    let shelves: Vec<_> = listed.try_collect().await?;
    if let Some(fence) = fence {
        fence.check().await?;
    }
    for shelf in shelves {
        let drop =
            doc! {"drop": shelf.name, "collectionUUID": shelf.info.uuid, "writeConcern": {"w": "majority"}};
        database.run_command(drop).await?;
    }
    Ok(())
}
