//! Reads the `Authorization` header, for any route.

use std::sync::Arc;

use allot_model::{Caller, refuse};
use allot_store::{Result, error};
use axum::{extract::FromRequestParts, http::HeaderMap, http::header::AUTHORIZATION, http::request::Parts};

use super::{App, answer::Refusal};
use crate::telemetry::note_site;
use crate::tokens::{Bearer, Verified};

/// The bearer of a site's token.
pub struct SiteCaller(pub Arc<Caller>);

/// The bearer of an operator's token.
pub struct Operator;

impl FromRequestParts<Arc<App>> for SiteCaller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        Ok(Self(site_caller(app, &parts.headers).await?))
    }
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        match verify(app, authorization(&parts.headers)).await?.bearer {
            Bearer::Operator => Ok(Self),
            Bearer::Site(_) => {
                refuse!(Forbidden, "The operator API takes only tokens whose role is operator.")
            }
        }
    }
}

pub async fn site_caller(app: &App, headers: &HeaderMap) -> Result<Arc<Caller>> {
    of_site(verify(app, authorization(headers)).await?.bearer).inspect(|caller| note_site(&caller.site))
}

pub fn of_site(bearer: Bearer) -> Result<Arc<Caller>> {
    match bearer {
        Bearer::Site(caller) => Ok(caller),
        Bearer::Operator => refuse!(Forbidden, "An operator's token opens only the operator listener."),
    }
}

pub async fn verify(app: &App, authorization: Option<&str>) -> Result<Verified> {
    let (_, token) = authorization
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| error!(Unauthenticated, "Send a token, as `Authorization: Bearer <token>`."))?;
    app.tokens.verify(token.trim()).await
}

pub fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}
