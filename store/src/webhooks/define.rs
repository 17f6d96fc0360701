//! What an admin does with webhooks. Each change releases the handle.

use allot_model::{NewWebhook, Webhook};
use bson::oid::ObjectId;

use super::outbox::{Outbox, Status};
use crate::Result;
use crate::catalog::{SiteRecord, Task, WaitFor};
use crate::mongo::{DataKind, Section};
use crate::site::{JobLock, SiteHandle};

pub async fn define_webhook(handle: &SiteHandle, input: NewWebhook) -> Result<Webhook> {
    handle.require_live_admin("define webhooks")?;
    let store = handle.store().clone();
    handle.upgrade("A webhook").await?;
    handle.redefine(move |record| Ok(record.definitions.define_webhook(&input, &store.reachable)?)).await
}

/// Has all that is pending or failed sent now.
pub async fn retry_webhook(handle: &SiteHandle, name: String) -> Result<Webhook> {
    handle.require_live_admin("retry webhooks")?;
    let resume = move |record: &mut SiteRecord| {
        let webhook = record.definitions.webhook_mut(&name)?;
        webhook.is_paused = false;
        Ok(webhook.clone())
    };
    let webhook = handle.redefine(resume).await?;
    let key = webhook.key;
    handle
        .renew()
        .await?
        .write(async move |site| Outbox { site: &site, webhook: key }.start_over().await)
        .await?;
    handle.store().outboxes.wake((handle.site().key.clone(), key));
    Ok(webhook)
}

/// Returns whether there was one.
pub async fn remove_webhook(handle: &SiteHandle, name: String) -> Result<bool> {
    handle.require_live_admin("remove webhooks")?;
    let remove = move |record: &mut SiteRecord| {
        let removed = record.definitions.webhooks.extract_if(.., |webhook| webhook.name == name).next();
        Ok(removed.map(|removed| record.enqueue(Task::PurgeWebhook { webhook: removed.key })).is_some())
    };
    handle.redefine(remove).await
}

pub async fn status(handle: &SiteHandle, webhook: &Webhook) -> Result<Status> {
    let handle = handle.renew().await?;
    let _permit = handle.site().load.query(Some(handle.account()), 1).await?;
    let mut status = Outbox { site: handle.site(), webhook: webhook.key }.status().await?;
    if webhook.is_paused {
        status.last_error =
            Some("It is paused, since the site was restored. retryWebhook resumes it.".into());
    }
    Ok(status)
}

pub(crate) async fn purge_webhook(lock: &JobLock, webhook: ObjectId) -> Result<()> {
    let published = lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    lock.delete_all(&site.storage[DataKind::Outbox], Section::Webhook(webhook).after(&site.key, None))
        .await?;
    lock.repeat_if_lapsed(published, Task::PurgeWebhook { webhook }).await
}
