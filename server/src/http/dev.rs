//! Under `allot dev` alone, the playground asks for its own tokens.

use std::{net::IpAddr, sync::Arc};

use allot_model::{Database, refuse};
use allot_store::{Error, catalog::SiteFilter};
use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{App, answer::Refusal, parameters::malformed};
use crate::mode::Mode;
use crate::tokens::sign::{Grant, Role};

const LIFETIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Deserialize)]
pub struct TokenRequest {
    site: Option<String>,
    role: Option<Role>,
    database: Option<Database>,
    sub: Option<String>,
}

pub async fn status(State(app): State<Arc<App>>, headers: HeaderMap) -> Json<Value> {
    Json(json!({"enabled": secret(&app, &headers).is_some()}))
}

pub async fn token(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    request: Result<Json<TokenRequest>, JsonRejection>,
) -> Result<Json<Value>, Refusal> {
    let Some(secret) = secret(&app, &headers) else {
        refuse!(Forbidden, "Only `allot dev` hands out tokens, and only to its own page on loopback.");
    };
    let Json(TokenRequest { site, role, database, sub }) =
        request.map_err(|cause| malformed(cause.body_text()))?;
    let role = role.unwrap_or(Role::Admin);
    if role == Role::Operator {
        refuse!(BadInput, "The playground's roles are visitor, member and admin.");
    }
    let sub = sub.or_else(|| (role == Role::Member).then(|| "member-1".into()));
    let grant = Grant { site: Some(site.unwrap_or_else(|| "demo".into())), database, role, sub };
    let token = grant.sign(secret, LIFETIME).map_err(Error::internal)?;
    Ok(Json(json!({"token": token, "sites": site_ids(&app).await?})))
}

/// The secret, if the request comes from this machine and from no other web page. A page that points its own
/// domain at 127.0.0.1 has a matching `Origin`, but gives itself away by its `Host`.
fn secret<'a>(app: &'a App, headers: &HeaderMap) -> Option<&'a str> {
    let host = headers.get(HOST)?.to_str().ok()?;
    let authority: Authority = host.parse().ok()?;
    let name = authority.host().trim_matches(['[', ']']);
    let is_local = name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let is_own_page = headers.get(ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"));
    let is_private = app.mode == Mode::Dev && app.settings.listen.ip().is_loopback();
    app.settings.tokens.jwt_secret.as_deref().filter(|_| is_private && is_local && is_own_page)
}

async fn site_ids(app: &App) -> Result<Vec<String>, Error> {
    let most = app.store.limits.max_page_items.try_into().unwrap_or(i32::MAX);
    let page = app.store.catalog.list_sites(&SiteFilter::default(), most, None, &app.store.limits).await?;
    Ok(page.sites.into_iter().map(|site| site.id).collect())
}
