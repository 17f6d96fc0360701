//! Changes who may use a site, and how much. Each change holds on every server once its call returns.

use std::sync::Arc;

use crate::Result;
use crate::catalog::{SiteLimitsChange, SiteRecord, WaitFor};
use crate::mongo::{ELECTION_WAIT, clock};
use crate::site::Store;

pub async fn update_site(
    store: &Arc<Store>,
    id: &str,
    suspended: Option<bool>,
    limits: SiteLimitsChange,
) -> Result<SiteRecord> {
    change_site(store, id, move |record| {
        record.suspended = suspended.unwrap_or(record.suspended);
        record.limits = record.limits.changed(limits)?;
        Ok(())
    })
    .await
}

/// Refuses every token that was issued before the call, and none that is issued after it returns.
pub async fn revoke_tokens(store: &Arc<Store>, id: &str) -> Result<SiteRecord> {
    // Until its first heartbeat, a server may not have read MongoDB's clock.
    store.catalog.lease.wait(ELECTION_WAIT).await?;
    let from = clock::next_second();
    let revoke = move |record: &mut SiteRecord| {
        record.tokens_from = record.tokens_from.max(Some(from));
        Ok(())
    };
    clock::reach_second(from).await;
    change_site(store, id, revoke).await
}

async fn change_site(
    store: &Arc<Store>,
    id: &str,
    mut change: impl FnMut(&mut SiteRecord) -> Result<()> + Send + 'static,
) -> Result<SiteRecord> {
    let id = id.to_owned();
    let change = async move |store: Arc<Store>| {
        let changed = store.catalog.amend_site(&id, |record| change(record).map(|()| record.clone())).await?;
        store.catalog.publish(&id, WaitFor::Everything).await?;
        Ok(changed)
    };
    store.run_to_end(change).await
}
