//! Measures what a site stores.

use std::ops::{Add, AddAssign};

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::options::Hint;

use crate::{Result, SiteRecord, Store, ledger, shelf::Shelf, transfer::Part};

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In both databases.
    pub items: u64,
    /// Of its items, its metrics' splits and its ledger, uncompressed and without indexes.
    pub bytes: u64,
}

/// What some writes add to a site's usage, less what they take away.
#[derive(Clone, Copy, Debug, Default)]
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

    /// None if the site grows in neither way, which no quota forbids.
    pub fn net(self) -> Option<Usage> {
        let more = Usage { items: self.items.max(0).unsigned_abs(), bytes: self.bytes.max(0).unsigned_abs() };
        (more.items + more.bytes > 0).then_some(more)
    }
}

impl AddAssign for Growth {
    fn add_assign(&mut self, more: Self) {
        *self = Self { items: self.items + more.items, bytes: self.bytes + more.bytes };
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
        let mut usage = Usage::default();
        if site.format > 1 {
            usage.bytes = add_up(&home.ledger, ledger::metered(&site.key)).await?.bytes;
        }
        if let Some(items) = home.pooled_items() {
            let items = add_up(items, Part::all_items(&site.key)).await?;
            let splits = add_up(&home.splits, Part::Splits.range(&site.key)).await?;
            return Ok(Usage { items: items.items, bytes: usage.bytes + items.bytes + splits.bytes });
        }
        let is_counted_whole = |part: &Part| matches!(part, Part::Items { .. } | Part::Splits);
        for part in Part::all(&site.definitions).into_iter().filter(is_counted_whole) {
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
