//! Since when a site has a history. Servers of format 1 keep none, and their storage has no place for it.

use bson::DateTime;

use super::{store::Store, version::Site};
use crate::catalog::SiteRecord;
use crate::mongo::DataKind;
use crate::{Result, task};

impl Store {
    /// False while an older server runs. Otherwise the site's storage is ready for versions when this returns.
    pub(crate) async fn keeps_history(&self, site: &Site) -> Result<bool> {
        let history = &site.storage[DataKind::History];
        if site.format > 1 || self.prepared_histories.contains_key(history) {
            return Ok(true);
        }
        if !self.catalog.is_upgraded().await? {
            return Ok(false);
        }
        let (prepared, history) = (self.prepared_histories.clone(), history.clone());
        let prepare = async move {
            prepared.try_get_with_by_ref(&history, history.prepare(DataKind::History.indexes(), false)).await
        };
        task::spawn(prepare).await?.map_err(std::sync::Arc::unwrap_or_clone).and(Ok(true))
    }

    /// The writes before this left no versions. None if all have.
    pub(crate) async fn history_begins(&self, site: &SiteRecord) -> Result<Option<DateTime>> {
        Ok(self.catalog.upgraded_at().await?.max(site.history_begins))
    }
}
