//! `/graphql` on both listeners, and `/schema.graphql`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, UPGRADE};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::{IntoResponse, Response};

use super::answer::{Accepts, Refusal};
use super::bearer::{self, Operator, SiteCaller};
use super::parameters::Parameters;
use super::{App, socket};
use crate::telemetry::Exchange;

pub async fn site(State(app): State<Arc<App>>, request: Request) -> Response {
    if request.headers().get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Box::pin(socket::upgrade(app, request)).await.into_response();
    }
    let (accepts, is_get) = (Accepts::of(request.headers()), request.method() != Method::POST);
    let run = async {
        // The token comes first: a stranger's body is never read.
        let caller = bearer::site_caller(&app, request.headers()).await?;
        let mut memory = app.room.buffer();
        let mut request =
            Parameters::read(&app, request, &mut memory).await?.into_request(&app, &caller.site)?;
        request.queries_only = is_get;
        Exchange::note_request(&request);
        let _running = app.room.admit()?;
        Ok(app.api.execute(&caller, request).await)
    };
    respond(accepts, is_get, run.await).await
}

pub async fn operator(State(app): State<Arc<App>>, _: Operator, request: Request) -> Response {
    let (accepts, is_get) = (Accepts::of(request.headers()), request.method() != Method::POST);
    let run = async {
        let mut memory = app.room.buffer();
        let mut request = Parameters::read(&app, request, &mut memory).await?.into_request(&app, "")?;
        request.queries_only = is_get;
        Exchange::note_request(&request);
        Ok(app.api.execute_operator(request).await)
    };
    respond(accepts, is_get, run.await).await
}

async fn respond(
    accepts: Accepts,
    is_get: bool,
    outcome: Result<allot_schema::Response, Refusal>,
) -> Response {
    let mut response = match outcome {
        Ok(answer) => accepts.answer(answer).await,
        Err(refusal) => accepts.refuse(refusal),
    };
    // Every site has the same URLs, so no cache may keep an answer.
    if is_get {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    response
}

/// The schema as the token's role sees it.
pub async fn sdl(
    State(app): State<Arc<App>>,
    SiteCaller(caller): SiteCaller,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let _running = app.room.admit()?;
    let sdl = app.api.sdl(&caller).await?;
    let head = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (CACHE_CONTROL, "no-store")].into_response();
    Ok(Accepts::of(&headers).fill(head, sdl.into_bytes()).await)
}
