//! Changes who may use a site, how much, and which template it follows. Each change holds on every server once its call returns.

use std::sync::Arc;

use allot_model::{Definitions, Role, Setting, refuse};

use crate::Result;
use crate::catalog::{SiteLimitsChange, SiteRecord, WaitFor};
use crate::mongo::{ELECTION_WAIT, clock};
use crate::site::Store;

pub struct SiteChanges {
    pub suspended: Option<bool>,
    pub limits: SiteLimitsChange,
    pub template: Setting<String>,
}

pub async fn update_site(store: &Arc<Store>, id: &str, changes: SiteChanges) -> Result<SiteRecord> {
    let SiteChanges { suspended, limits, template } = changes;
    let link = match template {
        Some(Some(template)) if template == id => refuse!(BadInput, "A site cannot be its own template."),
        Some(Some(template)) => {
            store.catalog.require_upgraded("A link to a template").await?;
            let template =
                store.catalog.existing_site(&template).await.map_err(|error| error.at("template"))?;
            Some(Some(store.catalog.store_base(&template, &Definitions::default()).await?))
        }
        unlinked => unlinked.map(|_| None),
    };
    change_site(store, id, move |record| {
        record.suspended = suspended.unwrap_or(record.suspended);
        record.limits = record.limits.changed(limits)?;
        let followed = record.definitions.link.as_ref().map(|it| &it.template);
        if let Some(link) = link.clone().filter(|link| link.as_ref().map(|it| &it.template) != followed) {
            record.follow(link);
        }
        Ok(())
    })
    .await
}

/// Refuses every token that was issued before the call, and none that is issued after it returns. `roles` narrows that.
pub async fn revoke_tokens(store: &Arc<Store>, id: &str, roles: Option<Vec<Role>>) -> Result<SiteRecord> {
    match roles.as_deref() {
        Some([]) => refuse!(BadInput, "roles is empty. Leave it out to revoke every role's tokens."),
        Some(_) => store.upgrade(&store.catalog.existing_site(id).await?, "Revoking by role").await?,
        None => {}
    }
    // Until its first heartbeat, a server may not have read MongoDB's clock.
    store.catalog.lease.wait(ELECTION_WAIT).await?;
    let from = clock::next_second();
    let revoke = move |record: &mut SiteRecord| {
        match &roles {
            Some(roles) => roles.iter().for_each(|role| record.revocations.revoke_role(*role, from)),
            None => record.tokens_from = record.tokens_from.max(Some(from)),
        }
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
