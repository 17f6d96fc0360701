//! A site's webhooks.

use allot_model::NewWebhook;
use allot_store::{Result, site::SiteHandle, webhooks};
use async_graphql::{Context, InputObject, Object, SimpleObject};
use futures::future::try_join_all;

use super::{charge, handle, scalars::Count, shared::ChangeKind};

#[derive(Default)]
pub struct WebhookQuery;

#[Object]
impl WebhookQuery {
    /// The site's webhooks, for a live admin.
    async fn webhooks(&self, context: &Context<'_>) -> Result<Vec<Webhook>> {
        let handle = handle(context);
        handle.require_live_admin("see webhooks")?;
        let defined = &handle.site().definitions.webhooks;
        charge(context, defined.len(), defined.iter().map(|webhook| webhook.url.len()).sum())?;
        try_join_all(defined.iter().map(|webhook| Webhook::of(handle, webhook.clone()))).await
    }
}

#[derive(Default)]
pub struct WebhookMutation;

#[Object]
impl WebhookMutation {
    /// Has each later write to some live collections POSTed to a URL. One of the same name is changed, and keeps its
    /// secret and its messages.
    async fn define_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The whole webhook.")] input: WebhookInput,
    ) -> Option<Result<Webhook>> {
        let (handle, WebhookInput { name, url, collections, on }) = (handle(context), input);
        let input =
            NewWebhook { name, url, collections, on: on.map(|on| on.into_iter().map(Into::into).collect()) };
        Some(async { Webhook::of(handle, webhooks::define_webhook(handle, input).await?).await }.await)
    }

    /// Sends what is pending or failed, now. It also resumes the webhook of a restored site.
    async fn retry_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The webhook's name.")] name: String,
    ) -> Option<Result<Webhook>> {
        let handle = handle(context);
        Some(async { Webhook::of(handle, webhooks::retry_webhook(handle, name).await?).await }.await)
    }

    /// Removes a webhook, with the messages that it has not delivered. False if there is none of that name.
    async fn remove_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The webhook's name.")] name: String,
    ) -> Option<Result<bool>> {
        Some(webhooks::remove_webhook(handle(context), name).await)
    }
}

/// Where to send which writes. Each is sent at least once, in order for each item, signed as Standard Webhooks says.
#[derive(InputObject)]
struct WebhookInput {
    /// Any text of up to 64 characters.
    name: String,
    /// A public `https` address.
    url: String,
    /// The names of the collections.
    collections: Vec<String>,
    /// Which writes. The default is all.
    on: Option<Vec<ChangeKind>>,
}

/// A webhook, and how its deliveries stand.
#[derive(SimpleObject)]
struct Webhook {
    /// Unique in the site.
    name: String,
    /// Where messages are POSTed.
    url: String,
    /// The names of the collections whose writes are sent.
    collections: Vec<String>,
    /// Which writes are sent.
    on: Vec<ChangeKind>,
    /// What the receiver checks signatures with.
    secret: String,
    /// Messages that are still to be delivered.
    pending: Count,
    /// Messages that were given up, which `retryWebhook` sends again.
    failed: Count,
    /// Messages that were erased unsent: the oldest past 100,000, and those of a removed collection.
    dropped: Count,
    /// Why the last attempt that failed did so. Null once deliveries have caught up.
    last_error: Option<String>,
}

impl Webhook {
    async fn of(handle: &SiteHandle, webhook: allot_model::Webhook) -> Result<Self> {
        let (status, definitions) = (webhooks::status(handle, &webhook).await?, &handle.site().definitions);
        let collections = webhook.collections.iter().filter_map(|key| definitions.collection_by_key(key));
        Ok(Self {
            collections: collections.map(|collection| collection.name.clone()).collect(),
            secret: webhook.secret(),
            on: webhook.on.into_iter().map(Into::into).collect(),
            name: webhook.name,
            url: webhook.url,
            pending: Count(status.pending),
            failed: Count(status.failed),
            dropped: Count(status.dropped),
            last_error: status.last_error,
        })
    }
}
