//! A page of a collection's history.

use allot_model::{Item, page_size, refuse};
use bson::doc;
use mongodb::options::FindOptions;

use super::versions::{Version, names_after};
use crate::Result;
use crate::items::{Items, query::DEFAULT_PAGE_ITEMS};
use crate::mongo::{clock, indexes};

#[derive(Default)]
pub struct History {
    /// Newest first.
    pub versions: Vec<(Version, Item)>,
    pub has_next: bool,
}

impl Items {
    /// The versions of one item, or of all. A version's name is its cursor.
    pub async fn history(
        &self,
        id: Option<&str>,
        first: Option<i64>,
        after: Option<&str>,
    ) -> Result<History> {
        self.handle.require_admin("read the history")?;
        if after.is_some_and(|name| {
            !(36..40).contains(&name.len()) || !name.bytes().all(|it| it.is_ascii_hexdigit())
        }) {
            refuse!(BadInput, "after is no cursor of a history.");
        }
        let (partition, size) =
            (self.partition(), page_size("first", first, DEFAULT_PAGE_ITEMS, self.limits())?);
        let mut page = History::default();
        if !partition.store.keeps_history(&partition.site).await? {
            return Ok(page);
        }
        let kept = names_after(clock::now() - self.collection.history.duration());
        let mut filter = partition.version_section().between(&partition.site.key, Some(&kept), after);
        filter.insert("was", doc! {"$exists": true});
        filter.extend(id.map(|id| (indexes::BY_ITEM.to_owned(), id.into())));
        let mut keep = |stored: Item| {
            page.has_next = page.versions.len() == size;
            let mut version = partition.read_version(stored.stored())?;
            if let Some(was) = version.was.take().filter(|_| !page.has_next) {
                self.handle.spend(stored.size())?;
                page.versions.push((version, was.shown()?));
            }
            Ok(true)
        };
        let index = if id.is_some() { indexes::BY_ITEM } else { indexes::BY_KEY };
        let options = FindOptions::builder().sort(doc! {"_id": -1}).limit(size as i64 + 1).build();
        partition.in_history().find(filter, index.into(), options, &mut keep).await?;
        Ok(page)
    }
}
