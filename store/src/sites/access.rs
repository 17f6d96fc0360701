//! Changes who may use a site, and how much. Each change holds on every server once its call returns.

use std::{sync::Arc, time::Duration};

use super::SiteLimitsChange;
use crate::{
    Result, SiteRecord, Store,
    catalog::{Awaited, Stage, no_such_site},
    clock,
};

impl Store {
    pub async fn update_site(
        self: &Arc<Self>,
        id: &str,
        suspended: Option<bool>,
        limits: SiteLimitsChange,
    ) -> Result<SiteRecord> {
        self.change_site(id, move |record| {
            record.suspended = suspended.unwrap_or(record.suspended);
            record.limits = record.limits.changed(limits)?;
            Ok(())
        })
        .await
    }

    /// Refuses every token that was issued before the call, and none that is issued after it returns.
    pub async fn revoke_tokens(self: &Arc<Self>, id: &str) -> Result<SiteRecord> {
        // Until its first heartbeat, a server may not have read MongoDB's clock.
        self.catalog.lease.wait(crate::ELECTION_WAIT).await?;
        let from = next_second();
        let revoke = move |record: &mut SiteRecord| {
            record.tokens_from = record.tokens_from.max(Some(from));
            Ok(())
        };
        reach_second(from).await;
        self.change_site(id, revoke).await
    }

    async fn change_site(
        self: &Arc<Self>,
        id: &str,
        mut change: impl FnMut(&mut SiteRecord) -> Result<()> + Send + 'static,
    ) -> Result<SiteRecord> {
        let (store, id) = (self.clone(), id.to_owned());
        let change = async move {
            let changed = store.amend_site(&id, |record| change(record).map(|()| record.clone())).await?;
            store.catalog.publish(&id, Awaited::Everything).await?;
            Ok(changed)
        };
        self.tasks.spawn(change).await?
    }

    /// Commits a change to the record of a site that is being served.
    pub(crate) async fn amend_site<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send,
    ) -> Result<T> {
        let if_served = |record: &mut SiteRecord| {
            if record.stage == Stage::Serving { change(record) } else { Err(no_such_site(id)) }
        };
        self.catalog.amend(id, if_served).await
    }
}

/// An `iat` counts whole seconds, so only the start of one can part earlier tokens from later ones.
pub(super) fn next_second() -> i64 {
    clock::now().as_second() + 1
}

/// Waits, for a second at most, until tokens that are issued have this `iat`.
pub(super) async fn reach_second(second: i64) {
    let remaining = (second * 1000 - clock::now().as_millisecond()).clamp(0, 1000);
    if remaining > 0 {
        tokio::time::sleep(Duration::from_millis(remaining.unsigned_abs())).await;
    }
}
