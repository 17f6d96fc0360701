//! Measures what a site stores.

use allot_model::Definitions;
use bson::{Document, doc};
use derive_more::{Add, AddAssign};
use futures::TryStreamExt;
use mongodb::options::Hint;

use super::kinds::{DataKind, Metered};
use super::part::Part;
use super::physical::PhysicalCollection;
use super::storage::SiteStorage;
use crate::Result;

#[derive(Add, Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In both databases.
    pub items: u64,
    /// Of its items and of every other kind of its data, uncompressed and without indexes.
    pub bytes: u64,
}

/// What some writes add to a site's usage, less what they take away.
#[derive(AddAssign, Clone, Copy, Debug, Default)]
pub(crate) struct Growth {
    items: i64,
    bytes: i64,
}

impl Growth {
    /// Counts an item of so many bytes, or none, in the place of an old one or of none.
    pub fn count(&mut self, old: Option<usize>, new: Option<usize>) {
        self.items += i64::from(new.is_some()) - i64::from(old.is_some());
        self.bytes += new.unwrap_or(0) as i64 - old.unwrap_or(0) as i64;
    }

    /// Counts bytes that are stored beside the items.
    pub fn keep(&mut self, bytes: usize) {
        self.bytes += bytes as i64;
    }

    /// None if the site grows in neither way, which no quota forbids.
    pub fn net(self) -> Option<Usage> {
        let more = Usage { items: self.items.max(0).unsigned_abs(), bytes: self.bytes.max(0).unsigned_abs() };
        (more.items + more.bytes > 0).then_some(more)
    }
}

impl SiteStorage {
    /// In a pool this reads all of the site's documents. On dedicated storage, MongoDB has the figures.
    pub async fn usage(&self, site: &str, definitions: &Definitions) -> Result<Usage> {
        let mut usage = Usage::default();
        if let Some(items) = self.pooled_items() {
            usage = add_up(items, Part::all_items(site)).await?;
        } else {
            for part in Part::items(definitions) {
                let size = part.physical(self).size().await?;
                usage = usage + Usage { items: size.documents, bytes: size.bytes };
            }
        }
        for kind in DataKind::ALL {
            usage.bytes += match kind.metered(site) {
                Metered::Everything if self.is_dedicated() => self[kind].size().await?.bytes,
                Metered::Everything => add_up(&self[kind], DataKind::range(site)).await?.bytes,
                Metered::Only(range) => add_up(&self[kind], range).await?.bytes,
            };
        }
        Ok(usage)
    }
}

async fn add_up(physical: &PhysicalCollection, range: Document) -> Result<Usage> {
    let sums =
        doc! {"_id": null, "items": {"$sum": 1_i64}, "bytes": {"$sum": {"$toLong": {"$bsonSize": "$$ROOT"}}}};
    let query =
        physical.aggregate([doc! {"$match": range}, doc! {"$group": sums}]).hint(Hint::Keys(doc! {"_id": 1}));
    let Some(sums) = query.await?.try_next().await? else { return Ok(Usage::default()) };
    Ok(Usage { items: sums.get_i64("items")?.unsigned_abs(), bytes: sums.get_i64("bytes")?.unsigned_abs() })
}
