//! The job that ends a move, by erasing the site from the place where it does not lie.

use bson::oid::ObjectId;
use serde::{Deserialize, Serialize};

use super::RelocationState;
use crate::{
    Placement, Result, SiteRecord,
    jobs::Lock,
    transfer::{Fence, erase},
};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Vacancy {
    pub(super) place: Placement,
    pub(super) relocation: ObjectId,
    /// What the move has then come to.
    pub(super) outcome: RelocationState,
}

impl Vacancy {
    pub(crate) async fn run(&self, lock: &Lock) -> Result<()> {
        self.erase(lock, &lock.record().await?).await?;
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
