//! The permit that every write needs, so that a site cannot move while it is being written to.

use std::sync::Arc;

use allot_model::{Code, refuse};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{store::Store, version::Site};
use crate::catalog::{Epoch, WriteGate, id_of, no_such_site};
use crate::mongo::ELECTION_WAIT;
use crate::{Error, Result};

/// The right to write where a site lies now. While it is held, the site does not move.
pub(crate) struct WritePermit {
    pub site: Arc<Site>,
    pub epoch: Epoch,
    _writing: TaskTrackerToken,
}

impl Store {
    /// Waits until this server holds its lease, and the site's gate is no stricter than `passes`.
    pub(crate) async fn permit(self: &Arc<Self>, site_key: &str, passes: WriteGate) -> Result<WritePermit> {
        let id = id_of(site_key);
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
                return Ok(WritePermit { site, epoch, _writing: writing });
            }
        }
    }

    /// Ends a write. It may be acknowledged only if this succeeds: were the lease lost meanwhile, the site
    /// might have moved without waiting for it.
    pub(crate) async fn confirm(self: &Arc<Self>, permit: WritePermit) -> Result<()> {
        if self.catalog.lease.held() == Some(permit.epoch) {
            return Ok(());
        }
        let WritePermit { site: written, .. } = permit;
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
