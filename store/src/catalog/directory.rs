//! Finds and lists sites for an operator, straight from the catalog.

use allot_model::{Code, Limits, page_size, quoted};
use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::options::Hint;

use super::Catalog;
use super::record::{SiteRecord, Stage};
use crate::{Error, Result, error};

#[derive(Clone, Debug, Default)]
pub struct SiteFilter {
    pub cluster: Option<String>,
    pub pool: Option<String>,
    /// A template's lineage.
    pub template: Option<String>,
}

pub struct SitePage {
    pub sites: Vec<SiteRecord>,
    pub has_more: bool,
}

impl SiteFilter {
    fn query(&self) -> Document {
        let conditions = [
            ("placement.cluster", &self.cluster),
            ("placement.pool", &self.pool),
            ("definitions.link.template", &self.template),
        ];
        conditions
            .into_iter()
            .filter_map(|(path, name)| Some((path.to_owned(), name.clone()?.into())))
            .collect()
    }
}

impl Catalog {
    pub async fn find_site(&self, id: &str) -> Result<Option<SiteRecord>> {
        match self.record(id).await {
            Err(error) if error.code == Code::SiteNotFound => Ok(None),
            record => Ok(Some(record?).filter(|record| record.stage == Stage::Serving)),
        }
    }

    pub async fn existing_site(&self, id: &str) -> Result<SiteRecord> {
        self.find_site(id).await?.ok_or_else(|| no_such_site(id))
    }

    /// The first sites whose ids come after one.
    pub async fn list_sites(
        &self,
        filter: &SiteFilter,
        first: i32,
        after: Option<&str>,
        limits: &Limits,
    ) -> Result<SitePage> {
        let first = page_size("first", Some(first.into()), 0, limits)?;
        let mut query = filter.query();
        query.insert("_id", doc! {"$gt": after.unwrap_or_default()});
        query.insert("stage", bson::Bson::Null);
        let find = || self.sites.find(query.clone()).sort(doc! {"_id": 1}).limit(first as i64 + 1);
        let found = self.cluster.read(find).await?;
        let mut sites: Vec<_> = found.try_collect().await?;
        let has_more = sites.len() > first;
        sites.truncate(first);
        Ok(SitePage { sites, has_more })
    }

    /// The hidden sites are counted apart, so that neither count reads more than an index.
    pub async fn count_sites(&self, filter: &SiteFilter) -> Result<u64> {
        let (sites, mut hidden) = (&self.sites, filter.query());
        hidden.insert("stage", doc! {"$exists": true});
        let count_hidden = || sites.count_documents(hidden.clone()).hint(Hint::Keys(doc! {"stage": 1}));
        let hidden = self.cluster.read(count_hidden).await?;
        let mut all = filter.query();
        all.insert("_id", doc! {"$gt": ""});
        Ok(sites.count_documents(all).await?.saturating_sub(hidden))
    }
}

pub(crate) fn no_such_site(id: &str) -> Error {
    error!(SiteNotFound, "There is no site {}.", quoted(id))
}

pub(crate) fn already_exists(id: &str) -> Error {
    error!(AlreadyExists, "There is a site {} already.", quoted(id))
}
