//! `POST /collect`, which the tracker calls. Its token is in the body, so a browser sends it without a preflight.

use std::{net::IpAddr, sync::Arc};

use allot_model::{Code, quoted, refuse, time};
use allot_store::admission::{Account, Client};
use allot_store::metrics::{Hit, HitKind, Visitor};
use allot_store::{Result, error, site::SiteHandle};
use axum::extract::{Request, State};
use axum::http::header::{ORIGIN, USER_AGENT};
use axum::http::{StatusCode, request::Parts};
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::address::{is_trusted, network_of};
use super::answer::Refusal;
use super::bearer::{client_address, connection, of_site};
use super::graphql::REFUSAL_DELAY;
use super::parameters::{malformed, read_up_to};
use crate::telemetry::note_site;
use crate::traffic::country_code;

const MAX_BODY_BYTES: usize = 32 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Call {
    token: Option<String>,
    url: String,
    referrer: Option<String>,
    /// With this it is an event of that metric, and no page view.
    metric: Option<String>,
    value: Option<Value>,
    segments: Option<Value>,
    // Only an admin may give the rest.
    at: Option<String>,
    address: Option<IpAddr>,
    user_agent: Option<String>,
    country: Option<String>,
    user: Option<String>,
}

pub async fn collect(State(app): State<Arc<App>>, request: Request) -> Result<StatusCode, Refusal> {
    let (head, body) = request.into_parts();
    let too_long = || format!("A call to /collect may take {MAX_BODY_BYTES} bytes.");
    let body = read_up_to(&app, body, MAX_BODY_BYTES, too_long, &connection(&head).account()).await?;
    let call: Call = serde_json::from_slice(&body).map_err(|fault| {
        malformed(format!("Send {{token, url, referrer}} as JSON: {:.200}.", fault.to_string()))
    })?;
    let token = call
        .token
        .as_deref()
        .ok_or_else(|| error!(Unauthenticated, "Send a token, as `token` in the body."))?;
    let caller = of_site(app.tokens.verify(token).await?.bearer)?;
    note_site(&caller.site);
    connection(&head).belongs_to(Client::of(&caller, client_address(&app, &head)));
    let account = connection(&head).account();
    let count = async {
        account.start()?;
        let handle = app.store.handle(&caller, &account).await?;
        handle.admit()?;
        app.metrics.collect(&handle, call.into_hit(&app, &head, &handle, &account).await?).await
    };
    let outcome = tokio::time::timeout(app.store.limits.request_time(), count).await;
    let outcome =
        outcome.unwrap_or_else(|_| Err(error!(Timeout, "The call took too long. It may or may not count.")));
    if outcome.as_ref().is_err_and(|error| error.code == Code::RateLimited) {
        tokio::time::sleep(REFUSAL_DELAY).await;
    }
    Ok(outcome.and(Ok(StatusCode::ACCEPTED))?)
}

impl Call {
    async fn into_hit(self, app: &App, head: &Parts, handle: &SiteHandle, account: &Account) -> Result<Hit> {
        let (caller, traffic) = (handle.caller(), &handle.site().definitions.traffic);
        let given = [&self.at, &self.user_agent, &self.country, &self.user];
        let is_relayed = self.address.is_some() || given.iter().any(|it| it.is_some());
        if is_relayed {
            handle.require_admin("give `at`, `address`, `userAgent`, `country` or `user`")?;
        }
        let page = traffic.page(&self.url, self.referrer.as_deref())?;
        let header = |name| head.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        if let Some(origin) = header(ORIGIN).filter(|_| !is_relayed) {
            traffic.require_own_origin(&origin)?;
        }
        let at = self.at.as_deref().map(time::parse_instant).transpose().map_err(|error| error.at("at"))?;
        let address = self.address.map_or_else(|| client_address(app, head), network_of);
        let from_proxy =
            is_trusted(connection(head).peer, &app.settings.trusted_proxy).then_some(&head.headers);
        // A backend's own address and user agent say nothing about the visitor.
        let country = match self.country {
            Some(text) if text.len() == 2 => country_code(&text),
            Some(text) => {
                refuse!(BadInput, "country: {} is not a code of two letters, such as DE.", quoted(&text))
            }
            None if is_relayed => self.address.and_then(|address| app.countries.of(address, None)),
            None => app.countries.of(address, from_proxy),
        };
        let is_backend = caller.is_admin() && self.user_agent.is_none();
        let user_agent = self.user_agent.or_else(|| header(USER_AGENT).map(Into::into)).unwrap_or_default();
        let agent = if is_backend { Arc::default() } else { app.agents.read(&user_agent, account).await? };
        let kind = match (self.metric, self.value, self.segments) {
            _ if agent.is_robot => HitKind::Robot,
            (None, None, None) => {
                HitKind::View(page, [country, agent.device.clone(), agent.browser.clone(), agent.os.clone()])
            }
            (None, ..) => {
                refuse!(BadInput, "`value` and `segments` belong to an event. Give its `metric` too.")
            }
            (metric, value, segments) => {
                HitKind::Event(json!({"metric": metric, "value": value, "segments": segments}))
            }
        };
        let name = self.user.or_else(|| caller.owner().filter(|_| !caller.is_admin()).map(Into::into));
        let visitor = name.map_or(Visitor::Nameless { address, user_agent }, Visitor::Named);
        Ok(Hit { visitor, at, kind })
    }
}
