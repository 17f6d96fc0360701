//! The job that ends a move, by erasing the site from the place where it does not lie.

use std::time::Duration;

use bson::{DateTime, oid::ObjectId};
use serde::{Deserialize, Serialize};

use super::RelocationState;
use crate::{
    Placement, Result, SiteRecord,
    jobs::{Lock, Task},
    transfer::{Fence, erase},
};

const RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Vacancy {
    pub(super) place: Placement,
    pub(super) relocation: ObjectId,
    /// What the move has then come to.
    pub(super) outcome: RelocationState,
}

impl Vacancy {
    pub(crate) async fn run(&self, lock: &Lock) -> Result<()> {
        let site = lock.store.catalog.record(&lock.site).await?;
        if let Err(error) = self.erase(lock, &site).await {
            // A job that stayed due would hold up the site's others for as long as that cluster is down.
            tracing::warn!(site = lock.site, %error, "could not erase a copy, and will try again");
            let due = DateTime::now().saturating_add_duration(RETRY);
            return lock.amend(|record| Ok(record.owe_from(due, Task::Vacate(self.clone())))).await.map(drop);
        }
        lock.store.count_into(&self.place, -1).await?;
        lock.store.report_end(self.relocation, self.outcome).await
    }

    async fn erase(&self, lock: &Lock, site: &SiteRecord) -> Result<()> {
        // A later move may have brought the site here.
        if site.placement == self.place {
            return Ok(());
        }
        let home = lock.store.home(&self.place, &site.key)?;
        home.cluster.reach().await?;
        erase(&home, &site.key, Some(&mut Fence::raise(lock, &home.cluster).await?)).await
    }
}
