//! Brings a site and its storage to the newest stored format, when something first needs that.

use std::sync::Arc;

use bson::DateTime;

use super::{store::Store, version::Site};
use crate::catalog::{FORMAT_VERSION, SiteRecord};
use crate::mongo::{DataKind, SiteStorage};
use crate::{Result, task};

impl Store {
    /// `feature` is what needs it.
    pub(crate) async fn upgrade(self: &Arc<Self>, site: &SiteRecord, feature: &str) -> Result<()> {
        if site.format >= FORMAT_VERSION {
            return Ok(());
        }
        self.prepare_upgrade(site, feature).await?;
        let id = site.id.clone();
        let upgrade = |record: &mut SiteRecord| {
            record.format = FORMAT_VERSION;
            Ok(())
        };
        self.run_to_end(async move |store| store.catalog.amend(&id, upgrade).await).await
    }

    /// After this, the site's record may be given the newest format.
    pub(crate) async fn prepare_upgrade(&self, site: &SiteRecord, feature: &str) -> Result<()> {
        self.catalog.require_upgraded(feature).await?;
        self.prepare_storage(&self.clusters.storage(&site.placement, &site.key)?).await
    }

    /// Storage that was made in format 1 lacks some physical collections.
    pub(crate) async fn prepare_storage(&self, storage: &SiteStorage) -> Result<()> {
        if self.prepared.contains_key(&storage[DataKind::Ledger]) {
            return Ok(());
        }
        let (prepared, storage) = (self.prepared.clone(), storage.clone());
        let prepare = async move {
            prepared.try_get_with_by_ref(&storage[DataKind::Ledger], storage.prepare_others()).await
        };
        task::spawn(prepare).await?.map_err(Arc::unwrap_or_clone)
    }

    /// False while an older server runs. Otherwise the site's storage is ready for versions when this returns.
    pub(crate) async fn keeps_history(&self, site: &Site) -> Result<bool> {
        if site.format == 1 && self.catalog.is_upgraded().await? {
            return self.prepare_storage(&site.storage).await.and(Ok(true));
        }
        Ok(site.format > 1)
    }

    /// The writes before this left no versions. None if all have.
    pub(crate) async fn history_begins(&self, site: &SiteRecord) -> Result<Option<DateTime>> {
        Ok(self.catalog.upgraded_at().await?.max(site.history_begins))
    }
}
