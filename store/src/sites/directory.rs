//! Finds and lists sites for an operator, straight from the catalog.

use bson::{Document, doc};
use futures::TryStreamExt;

use crate::{Result, SiteRecord, Store, refuse};

#[derive(Clone, Debug, Default)]
pub struct SiteFilter {
    pub cluster: Option<String>,
    pub pool: Option<String>,
}

pub struct SitePage {
    pub sites: Vec<SiteRecord>,
    pub has_more: bool,
}

impl SiteFilter {
    fn query(&self) -> Document {
        let conditions = [("placement.cluster", &self.cluster), ("placement.pool", &self.pool)];
        conditions
            .into_iter()
            .filter_map(|(path, name)| Some((path.to_owned(), name.clone()?.into())))
            .collect()
    }
}

impl Store {
    pub async fn find_site(&self, id: &str) -> Result<Option<SiteRecord>> {
        Ok(self.catalog.sites.find_one(doc! {"_id": id}).await?)
    }

    /// The first sites whose ids come after one.
    pub async fn list_sites(&self, filter: &SiteFilter, first: i32, after: Option<&str>) -> Result<SitePage> {
        let most = self.limits.max_page_items;
        let Ok(first) = usize::try_from(first) else { refuse!(BadInput, "first cannot be negative.") };
        if first > most {
            refuse!(LimitExceeded, "A page holds at most {most} sites, not {first}.");
        }
        let mut query = filter.query();
        query.insert("_id", doc! {"$gt": after.unwrap_or_default()});
        let found = self.catalog.sites.find(query).sort(doc! {"_id": 1}).limit(first as i64 + 1).await?;
        let mut sites: Vec<_> = found.try_collect().await?;
        let has_more = sites.len() > first;
        sites.truncate(first);
        Ok(SitePage { sites, has_more })
    }

    pub async fn count_sites(&self, filter: &SiteFilter) -> Result<u64> {
        Ok(self.catalog.sites.count_documents(filter.query()).await?)
    }
}
