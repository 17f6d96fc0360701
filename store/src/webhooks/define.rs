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
    let has_new_url =
        handle.site().definitions.webhooks.iter().any(|it| it.name == input.name && it.url != input.url);
    let webhook = handle
        .amend_and_publish(move |record| Ok(record.definitions.define_webhook(&input, &store.reachable)?))
        .await?;
    if has_new_url {
        send_now(handle, webhook.key, false).await?;
    }
    Ok(webhook)
}

/// Has all that is pending or failed sent now.
pub async fn retry_webhook(handle: &SiteHandle, name: String) -> Result<Webhook> {
    handle.require_live_admin("retry webhooks")?;
    let resume = move |record: &mut SiteRecord| {
        let webhook = record.definitions.webhook_mut(&name)?;
        webhook.is_paused = false;
        Ok(webhook.clone())
    };
    let webhook = handle.amend_and_publish(resume).await?;
    send_now(handle, webhook.key, true).await.and(Ok(webhook))
}

async fn send_now(handle: &SiteHandle, webhook: ObjectId, with_failed: bool) -> Result<()> {
    let start_over = async move |site| Outbox { site: &site, webhook }.start_over(with_failed).await;
    handle.renew().await?.write(start_over).await?;
    handle.store().outboxes.wake((handle.site().key.clone(), webhook));
    Ok(())
}

/// Returns whether there was one.
pub async fn remove_webhook(handle: &SiteHandle, name: String) -> Result<bool> {
    handle.require_live_admin("remove webhooks")?;
    let remove = move |record: &mut SiteRecord| {
        let removed = record.definitions.webhooks.extract_if(.., |webhook| webhook.name == name).next();
        Ok(removed.map(|removed| record.enqueue(Task::PurgeWebhook { webhook: removed.key })).is_some())
    };
    handle.amend_and_publish(remove).await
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
