//! `/graphql` and `/schema.graphql` on the site listener.

use std::{sync::Arc, time::Duration};

use allot_model::Code;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{CACHE_CONTROL, UPGRADE};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::{IntoResponse, Response};

use super::answer::{Accepts, Refusal};
use super::bearer::SiteCaller;
use super::parameters::Parameters;
use super::{App, socket};
use crate::telemetry::Notes;

/// A client that is past its rate waits this long for its refusal. One that retries at once would otherwise keep a core
/// busy.
pub const REFUSAL_DELAY: Duration = Duration::from_millis(20);

pub async fn site(State(app): State<Arc<App>>, request: Request) -> Response {
    if request.headers().get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Box::pin(socket::upgrade(app, request)).await.into_response();
    }
    let (accepts, is_get) = (Accepts::of(request.headers()), request.method() != Method::POST);
    let mut notes = Notes::default();
    let run = async {
        // The token comes first: a stranger's body is never read.
        let (mut head, body) = request.into_parts();
        let SiteCaller(caller, account) = SiteCaller::from_request_parts(&mut head, &app).await?;
        let mut request =
            Parameters::read(&app, &head, body, &account).await?.into_request(&app, &caller.site)?;
        request.queries_only = is_get;
        notes = Notes::of_query(request.query.clone(), request.operation_name.as_deref());
        account.start()?;
        let answer = app.api.execute(&caller, &account, request).await;
        Ok(account.paced(async { accepts.answer(answer, Some(&account)) }).await)
    };
    let mut response = run.await.unwrap_or_else(|refusal| accepts.refuse(refusal));
    if Notes::of(&mut response).codes.contains(&Code::RateLimited) {
        tokio::time::sleep(REFUSAL_DELAY).await;
    }
    finish(response, notes, is_get)
}

/// What every answer from a `/graphql` gets.
pub fn finish(mut response: Response, notes: Notes, is_get: bool) -> Response {
    notes.add_to(&mut response);
    // Every site has the same URLs, so no cache may keep an answer.
    if is_get {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    response
}

/// The schema as the token's role sees it.
pub async fn sdl(
    State(app): State<Arc<App>>,
    SiteCaller(caller, account): SiteCaller,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    account.start()?;
    let (head, sdl) =
        (([(CACHE_CONTROL, "no-store")], "").into_response(), app.api.sdl(&caller, &account).await?);
    Ok(account.paced(async { Accepts::of(&headers).with_body(head, sdl.into(), Some(&account)) }).await)
}
