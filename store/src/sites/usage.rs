//! Measures what a site stores.

use std::ops::Add;

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::options::Hint;

use crate::{Result, SiteRecord, Store, shelf::Shelf, transfer::Part};

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In both databases.
    pub items: u64,
    /// Of its items and its metrics' splits, uncompressed and without indexes.
    pub bytes: u64,
}

impl Usage {
    /// What storing an item of so many bytes adds, in the place of an old one or of none.
    pub(crate) fn growth(old: Option<usize>, new: usize) -> Self {
        Self { items: old.is_none().into(), bytes: new.saturating_sub(old.unwrap_or(0)) as u64 }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { items: self.items + more.items, bytes: self.bytes + more.bytes }
    }
}

impl Store {
    /// In a pool this reads all of the site's documents. On dedicated storage, MongoDB has the figures.
    pub async fn usage(&self, site: &SiteRecord) -> Result<Usage> {
        let home = self.home(&site.placement, &site.key)?;
        if let Some(items) = home.pooled_items() {
            let items = add_up(items, Part::all_items(&site.key)).await?;
            let splits = add_up(&home.splits, Part::Splits.range(&site.key)).await?;
            return Ok(Usage { items: items.items, bytes: items.bytes + splits.bytes });
        }
        let mut usage = Usage::default();
        for part in Part::all(&site.definitions).into_iter().filter(|part| *part != Part::Inbox) {
            let size = part.shelf(&home).size().await?;
            usage.bytes += size.bytes;
            usage.items += if part == Part::Splits { 0 } else { size.documents };
        }
        Ok(usage)
    }
}

async fn add_up(shelf: &Shelf, range: Document) -> Result<Usage> {
    let sums =
        doc! {"_id": null, "items": {"$sum": 1_i64}, "bytes": {"$sum": {"$toLong": {"$bsonSize": "$$ROOT"}}}};
    let query =
        shelf.aggregate([doc! {"$match": range}, doc! {"$group": sums}]).hint(Hint::Keys(doc! {"_id": 1}));
    let Some(sums) = query.await?.try_next().await? else { return Ok(Usage::default()) };
    Ok(Usage { items: sums.get_i64("items")?.unsigned_abs(), bytes: sums.get_i64("bytes")?.unsigned_abs() })
}
