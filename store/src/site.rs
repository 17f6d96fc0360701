//! One version of a site, ready to be served, and the permit that a write to it needs.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bson::RawDocument;
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{
    Code, ELECTION_WAIT, Error, Result, SiteRecord, Store,
    catalog::{Epoch, Gate, Work, no_such_site},
    fairness::{Meter, Pace},
    placement::Home,
    refuse,
};

pub struct Site {
    record: SiteRecord,
    pub zone: TimeZone,
    /// Equal for sites whose collections are defined alike, as those made from one template are.
    pub shape: [u8; 32],
    pub(crate) home: Home,
    pub(crate) work: Arc<Work>,
    /// Looked up when it is first needed.
    pub(crate) meter: OnceLock<Arc<Meter>>,
    pace: Pace,
    stored_bytes: usize,
}

impl Site {
    pub(crate) fn new(store: &Store, stored: &RawDocument, work: Arc<Work>) -> Result<Self> {
        let record: SiteRecord = bson::deserialize_from_slice(stored.as_bytes())?;
        Ok(Self {
            zone: TimeZone::get(&record.time_zone).map_err(Error::internal)?,
            shape: Sha256::digest(stored.get_document("definitions")?.get_array("collections")?.as_bytes())
                .into(),
            home: store.home(&record.placement, &record.key)?,
            stored_bytes: stored.as_bytes().len(),
            meter: OnceLock::new(),
            pace: store.fairness.new_pace(),
            record,
            work,
        })
    }

    pub(crate) fn is_current(&self) -> bool {
        !self.work.outdated.is_cancelled()
    }

    /// How long the cluster that holds the site has been without a primary, if it is.
    pub fn down_for(&self) -> Option<Duration> {
        self.home.cluster.down_for()
    }

    /// Resolves when the site's record has changed, or may have.
    pub async fn outdated(&self) {
        self.work.outdated.cancelled().await;
    }

    /// Runs work for the site, which makes way for other sites' if it computes for long.
    pub fn paced<F: Future>(&self, work: F) -> impl Future<Output = F::Output> {
        self.pace.run(work)
    }

    /// About how much memory the site takes.
    pub(crate) fn weight(&self) -> u32 {
        u32::try_from(1500 + 3 * self.stored_bytes).unwrap_or(u32::MAX)
    }
}

impl Deref for Site {
    type Target = SiteRecord;

    fn deref(&self) -> &SiteRecord {
        &self.record
    }
}

/// The right to write where a site lies now. While it is held, the site does not move.
pub(crate) struct Permit {
    pub site: Arc<Site>,
    pub epoch: Epoch,
    _writing: TaskTrackerToken,
}

impl Store {
    /// Waits for the lease, and for the site's gate to be no stricter than `passes`.
    pub(crate) async fn permit(self: &Arc<Self>, site_key: &str, passes: Gate) -> Result<Permit> {
        let id = crate::sites::id_of(site_key);
        loop {
            let epoch = self.catalog.lease.wait(ELECTION_WAIT).await?;
            let site = self.site(id).await?;
            if site.key != site_key {
                return Err(no_such_site(id));
            }
            if site.gate > passes {
                tokio::time::timeout(ELECTION_WAIT, site.outdated())
                    .await
                    .map_err(|_| Error::unavailable())?;
                continue;
            }
            let writing = site.work.writes.token();
            if site.is_current() {
                return Ok(Permit { site, epoch, _writing: writing });
            }
        }
    }

    /// Ends a write. It may be acknowledged only if this succeeds: were the lease lost meanwhile, the site
    /// might have moved without waiting for it.
    pub(crate) async fn confirm(self: &Arc<Self>, permit: Permit) -> Result<()> {
        if self.catalog.lease.held() == Some(permit.epoch) {
            return Ok(());
        }
        let Permit { site: written, .. } = permit;
        self.catalog.lease.wait(ELECTION_WAIT).await?;
        match self.site(&written.id).await {
            Ok(site) if site.key == written.key && site.version == written.version => Ok(()),
            Err(error) if error.code != Code::SiteNotFound => Err(error),
            _ => {
                refuse!(Unavailable, "The site changed while this server was cut off. The write may be lost.")
            }
        }
    }
}
