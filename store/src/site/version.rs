//! One version of a site, ready to be served.

use std::{sync::Arc, time::Duration};

use allot_model::{Collection, Database, Definitions, Limits, Model, Role};
use bson::RawDocument;
use derive_more::Deref;
use jiff::{civil::Date, tz::TimeZone};
use sha2::{Digest, Sha256};

use super::store::Store;
use crate::admission::SiteLoad;
use crate::catalog::{InFlight, Lineage, SiteRecord, collection_removed};
use crate::mongo::{Growth, SiteStorage, Tick, Usage, clock};
use crate::{Error, Result};

/// The share of a quota that visitors may fill, and stored answers, which admins cannot remove. The rest is room to work.
const SPARE_SHARE: f64 = 0.9;

#[derive(Deref)]
pub struct Site {
    #[deref]
    record: SiteRecord,
    sandbox: View,
    /// None if it is the sandbox's.
    live: Option<View>,
    pub zone: TimeZone,
    pub(crate) lineage: Lineage,
    pub(crate) storage: SiteStorage,
    pub(crate) work: Arc<InFlight>,
    pub load: Arc<SiteLoad>,
    /// No earlier than when its record was read.
    pub(super) made: Tick,
    stored_bytes: usize,
}

/// The definitions that one of a site's databases has. Live lacks the drafts.
pub struct View {
    pub definitions: Definitions,
    pub model: Model,
    /// Equal for sites whose collections are defined alike, as those made from one template are.
    pub shape: [u8; 32],
}

impl View {
    fn new(definitions: Definitions, shape: Sha256, limits: &Limits) -> Self {
        Self { model: Model::new(&definitions, limits), definitions, shape: shape.finalize().into() }
    }
}

impl Site {
    pub(crate) fn new(store: &Store, stored: &RawDocument, work: Arc<InFlight>) -> Result<Self> {
        let record: SiteRecord = bson::deserialize_from_slice(stored.as_bytes())?;
        let (definitions, limits) = (&record.definitions, &store.limits);
        let shape =
            Sha256::new_with_prefix(stored.get_document("definitions")?.get_array("collections")?.as_bytes());
        Ok(Self {
            zone: TimeZone::get(&record.time_zone).map_err(Error::internal)?,
            live: definitions
                .has_drafts()
                .then(|| View::new(definitions.live(), shape.clone().chain_update("live"), limits)),
            sandbox: View::new(definitions.clone(), shape, limits),
            lineage: record.lineage(),
            storage: store.clusters.storage(&record.placement, &record.key)?,
            made: Tick::now(),
            stored_bytes: stored.as_bytes().len(),
            load: store.loads.of(&store.admission, &record.key),
            record,
            work,
        })
    }

    pub fn view(&self, database: Database) -> &View {
        self.live.as_ref().filter(|_| database == Database::Live).unwrap_or(&self.sandbox)
    }

    pub(crate) fn collection_in(&self, database: Database, key: &str) -> Result<Arc<Collection>> {
        self.view(database).definitions.collection_by_key(key).cloned().ok_or_else(collection_removed)
    }

    pub(crate) fn is_current(&self) -> bool {
        !self.work.outdated.is_cancelled()
    }

    /// How long the cluster that holds the site has been without a primary, if it is.
    pub fn down_for(&self) -> Option<Duration> {
        self.storage.cluster.down_for()
    }

    /// Resolves when the site's record has changed, or may have.
    pub async fn outdated(&self) {
        self.work.outdated.cancelled().await;
    }

    pub(crate) fn today(&self) -> Date {
        self.zone.to_datetime(clock::now()).date()
    }

    /// Refuses a write that would take the site past a quota. Removals need not ask.
    pub(crate) async fn check_quota(&self, more: Usage, role: Role) -> Result<()> {
        self.load
            .quota
            .take(self, &self.storage, more, if role == Role::Visitor { SPARE_SHARE } else { 1.0 })
            .await
    }

    /// As [`Self::check_quota`], for writes that also free some room.
    pub(crate) async fn check_quota_for(&self, growth: Growth, role: Role) -> Result<()> {
        let Some(more) = growth.net() else { return Ok(()) };
        self.check_quota(more, role).await
    }

    /// Removed items still count, in the history, so bringing them back may take the site to twice its bytes.
    pub(crate) async fn check_quota_for_restore(&self, growth: Growth) -> Result<()> {
        let Some(more) = growth.net() else { return Ok(()) };
        self.load.quota.take(self, &self.storage, more, 2.0).await
    }

    pub(super) async fn check_spare_quota(&self, bytes: u64, role: Role) -> Result<()> {
        // Visitors' answers stop earlier than their items, or they could close a site's forms for a day.
        let share = if role == Role::Visitor { SPARE_SHARE - 0.1 } else { SPARE_SHARE };
        self.load.quota.take(self, &self.storage, Usage { items: 0, bytes }, share).await
    }

    /// About how much memory the site takes.
    pub fn weight(&self) -> u32 {
        let views = 1 + usize::from(self.live.is_some());
        u32::try_from(1500 + views * (3 * self.stored_bytes + self.sandbox.model.weight()))
            .unwrap_or(u32::MAX)
    }
}
