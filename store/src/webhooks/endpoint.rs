//! Posts a payload to a webhook's URL. It connects only to addresses that are admitted, and follows no redirect.

use std::{sync::Arc, time::Duration};

use allot_model::{Reachable, Webhook};
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Client, StatusCode, redirect::Policy};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use super::payload::Payload;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REQUESTS_PER_WEBHOOK: usize = 32;
/// Each webhook may always have one request under way. All of them share these for more.
const SHARED_REQUESTS: usize = 512;
/// A response that is read to its end leaves its connection open for the next request.
const MAX_RESPONSE_BYTES: usize = 64 << 10;

pub(super) struct Endpoints {
    reachable: Reachable,
    /// For `http` and for `https`. Each is made at its first use, since that loads the system's certificates.
    clients: [OnceCell<Client>; 2],
    shared_requests: Semaphore,
}

/// An admin is shown the cause, so it tells nothing of a response's body or of the server's network.
pub(super) struct Failure {
    pub cause: String,
    /// Whether it speaks of the endpoint as a whole, and not of this message.
    pub is_outage: bool,
}

impl Endpoints {
    pub fn new(reachable: Reachable) -> Self {
        Self { reachable, clients: Default::default(), shared_requests: Semaphore::new(SHARED_REQUESTS) }
    }

    /// The right to requests beside the first, for a wave of so many messages. It never waits.
    pub fn more_requests(&self, messages: usize) -> Option<SemaphorePermit<'_>> {
        let wanted = messages.min(MAX_REQUESTS_PER_WEBHOOK).saturating_sub(1);
        self.shared_requests
            .try_acquire_many(wanted.min(self.shared_requests.available_permits() / 2) as u32)
            .ok()
    }

    pub async fn post(&self, webhook: &Webhook, payload: Payload) -> Result<(), Failure> {
        let outage = |cause: &str| Failure { cause: cause.to_owned(), is_outage: true };
        let url = self.reachable.url(&webhook.url).map_err(|error| outage(&error.message))?;
        let client = self.client(url.scheme() == "https").await.map_err(|error| {
            tracing::error!(%error, "could not make a client for webhooks");
            outage("The server cannot make requests. Ask its operator.")
        })?;
        let request = client
            .post(url)
            .header("content-type", "application/json")
            .header("webhook-id", &payload.id)
            .header("webhook-timestamp", payload.timestamp)
            .header("webhook-signature", payload.signature(webhook));
        let mut response = request.body(payload.body).send().await.map_err(|error| match error {
            _ if error.is_connect() => outage(
                "Could not connect: the host is unknown, not public or down, or its certificate is not valid.",
            ),
            _ if error.is_timeout() => outage(&format!("The endpoint did not answer within {TIMEOUT:?}.")),
            _ => outage("The connection broke before the endpoint answered."),
        })?;
        let mut read = 0;
        while read < MAX_RESPONSE_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            read += chunk.len();
        }
        judge(response.status())
    }

    async fn client(&self, is_https: bool) -> reqwest::Result<&Client> {
        let build = async || {
            let builder = Client::builder().no_proxy().redirect(Policy::none()).timeout(TIMEOUT);
            let builder = if is_https { builder } else { builder.tls_certs_only([]) };
            builder
                .dns_resolver(Arc::new(Resolver { reachable: self.reachable.clone(), is_https }))
                .user_agent(concat!("Allot/", env!("CARGO_PKG_VERSION")))
                .pool_idle_timeout(Duration::from_secs(4))
                .build()
        };
        self.clients[usize::from(is_https)].get_or_try_init(build).await
    }
}

fn judge(status: StatusCode) -> Result<(), Failure> {
    if status.is_success() {
        return Ok(());
    }
    let note = if status.is_redirection() { " Redirects are not followed." } else { "" };
    let is_outage = matches!(status.as_u16(), 429 | 502..=504);
    Err(Failure { cause: format!("The endpoint answered {}.{note}", status.as_u16()), is_outage })
}

/// Gives the client only admitted addresses, so the one that is checked is the one that is connected to.
struct Resolver {
    reachable: Reachable,
    is_https: bool,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (reachable, is_https, host) = (self.reachable.clone(), self.is_https, name.as_str().to_owned());
        Box::pin(async move {
            let found = tokio::net::lookup_host((host, 0)).await?;
            Ok(Box::new(found.filter(move |address| reachable.admits(address.ip(), is_https))) as _)
        })
    }
}
