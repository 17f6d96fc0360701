//! Reads the `Authorization` header, for any route.

use std::{net::IpAddr, sync::Arc};

use allot_model::{Caller, refuse};
use allot_store::admission::{Account, Client};
use allot_store::{Result, error};
use axum::{extract::FromRequestParts, http::HeaderMap, http::header::AUTHORIZATION, http::request::Parts};

use super::{App, address, answer::Refusal, connection::Connection};
use crate::telemetry::note_site;
use crate::tokens::{Bearer, Verified};

/// The bearer of a site's token, and the account of their request.
pub struct SiteCaller(pub Arc<Caller>, pub Account);

/// The bearer of an operator's token.
pub struct Operator;

impl FromRequestParts<Arc<App>> for SiteCaller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let caller = of_site(verify(app, authorization(&parts.headers)).await?.bearer)?;
        note_site(&caller.site);
        let connection = connection(parts);
        connection.belongs_to(Client::of(&caller, client_address(app, parts)));
        Ok(Self(caller, connection.account()))
    }
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        match verify(app, authorization(&parts.headers)).await?.bearer {
            Bearer::Operator => {
                connection(parts).belongs_to(Client::operator());
                Ok(Self)
            }
            Bearer::Site(_) => {
                refuse!(Forbidden, "The operator API takes only tokens whose role is operator.")
            }
        }
    }
}

pub fn connection(request: &Parts) -> &Arc<Connection> {
    request.extensions.get().expect("the listener adds it to every request")
}

pub fn client_address(app: &App, request: &Parts) -> IpAddr {
    address::of_client(connection(request).peer, &request.headers, &app.settings.trusted_proxy)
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

fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}
