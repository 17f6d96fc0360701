//! `/graphql` on the operator listener.

use std::sync::Arc;

use allot_model::{Json, LongNumbers};
use allot_store::{Error, admission::Account};
use async_graphql_axum::{GraphQLRequest, GraphQLResponse};
use axum::body::Body;
use axum::extract::{FromRequest, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, request::Parts};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::App;
use super::answer::{Accepts, Refusal};
use super::bearer::{self, Operator};
use super::graphql::finish;
use super::parameters::{Parameters, not_a_request, parsed_size, read_body};
use crate::telemetry::Notes;

pub async fn graphql(State(app): State<Arc<App>>, _: Operator, request: Request) -> Response {
    let (accepts, is_get) = (Accepts::of(request.headers()), request.method() != Method::POST);
    let (head, body) = request.into_parts();
    let (mut notes, account) = (Notes::default(), bearer::connection(&head).account());
    let response = match read(&app, head, body, &account).await {
        Ok(request) => {
            notes = Notes::of_query(request.query.clone(), request.operation_name.as_deref());
            match app.operator_api.execute(request).await {
                Ok(answer) => {
                    notes
                        .codes
                        .extend(answer.errors.iter().filter_map(|error| Some(error.source::<Error>()?.code)));
                    let answer = ([(CONTENT_TYPE, accepts.media_type())], GraphQLResponse::from(answer));
                    let (head, body) = answer.into_response().into_parts();
                    let body = axum::body::to_bytes(body, usize::MAX).await.expect("it is in memory");
                    accepts.with_body(head.into_response(), body.into(), None)
                }
                Err(refusal) => accepts.answer(refusal, None),
            }
        }
        Err(refusal) => accepts.refuse(refusal),
    };
    finish(response, notes, is_get)
}

async fn read(
    app: &App,
    head: Parts,
    body: Body,
    account: &Account,
) -> Result<allot_schema::Request, Refusal> {
    if head.method != Method::POST {
        // The extractor would look for `operation_name` in the URL, where clients send `operationName`.
        let request = Parameters::read(app, &head, body, account).await?.into_request(app, "")?;
        return Ok(allot_schema::Request { queries_only: true, ..request });
    }
    // The extractor reads a body of any size, so it is given one that has been read within the limits.
    let text = read_body(app, &head.headers, body, account).await?;
    account.take(parsed_size(app, &text)?).await?;
    let request = <GraphQLRequest>::from_request(Request::from_parts(head, text.into()), &()).await;
    let request = request.map_err(|_| not_a_request("it must be one object, with a `query`"))?.into_inner();
    let parameters = Parameters {
        query: (!request.query.is_empty()).then(|| request.query.into()),
        operation_name: request.operation_name,
        variables: Some(Json(json!(request.variables))),
        extensions: Some(Json(json!(request.extensions))),
        long_numbers: LongNumbers::default(),
    };
    parameters.into_request(app, "")
}
