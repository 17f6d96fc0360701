//! A GraphQL response or an error → an HTTP response, as GraphQL over HTTP lays down.

use std::io::Write;

use allot_model::{Code, Json};
use allot_store::{Error, admission::Account};
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::header::*;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};

use crate::telemetry::Notes;

/// Less than this fits one packet anyway.
const MIN_COMPRESSED_BYTES: usize = 1400;

/// Why a request was not run. Any route can return one: `?` makes it from the store's error.
pub struct Refusal {
    pub(super) error: Error,
    status: Option<StatusCode>,
}

impl Refusal {
    /// For a fault in the HTTP request itself, whose status does not depend on what the client accepts.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status: Some(status), ..self }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, status: None }
    }
}

impl From<allot_model::Error> for Refusal {
    fn from(error: allot_model::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Error::new(Code::BadInput, rejection.body_text()).into()
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Error::new(Code::BadInput, rejection.body_text()).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = self.status.unwrap_or(status_of(self.error.code));
        Accepts::default().refuse(self.with_status(status))
    }
}

/// The forms of answer that a client takes.
#[derive(Clone, Copy, Default)]
pub struct Accepts {
    /// `application/graphql-response+json`, under which a refusal has an error status. Under plain JSON,
    /// older clients read no body that comes with one.
    statuses: bool,
    pub gzip: bool,
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Self {
        let newer = weight(headers, ACCEPT, "application/graphql-response+json");
        let statuses = newer > 0.0 && newer >= weight(headers, ACCEPT, "application/json");
        Self { statuses, gzip: weight(headers, ACCEPT_ENCODING, "gzip") > 0.0 }
    }

    pub fn answer(self, answer: allot_schema::Response, account: Option<&Account>) -> Response {
        self.with_body(self.head(&answer), answer.into_body(), account)
    }

    /// Compresses the body, if that is wanted and worth it. `account` is charged for it until it has been sent.
    pub fn with_body(self, mut response: Response, mut body: Vec<u8>, account: Option<&Account>) -> Response {
        if self.gzip && body.len() >= MIN_COMPRESSED_BYTES {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            body = gzip.write_all(&body).and_then(|()| gzip.finish()).expect("a Vec takes every write");
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            response.headers_mut().append(VARY, HeaderValue::from_static("accept-encoding"));
        }
        response.map(|_| match account {
            Some(account) => charged(body, account).into(),
            None => body.into(),
        })
    }

    pub fn refuse(self, refusal: Refusal) -> Response {
        let mut response = self.answer(refusal.error.into(), None);
        *response.status_mut() = refusal.status.unwrap_or(response.status());
        response
    }

    pub fn media_type(self) -> HeaderValue {
        match self.statuses {
            true => const { HeaderValue::from_static("application/graphql-response+json; charset=utf-8") },
            false => const { HeaderValue::from_static("application/json; charset=utf-8") },
        }
    }

    fn head(self, answer: &allot_schema::Response) -> Response {
        let mut response = Response::new(Body::empty());
        let status = self.status(answer);
        *response.status_mut() = status;
        Notes::of(&mut response).codes.extend(answer.errors.iter().map(|failure| failure.code));
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, self.media_type());
        if let Some(first) = answer.errors.first() {
            if let Some(wait) = first.retry_after {
                headers.insert(RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).max(1).into());
            }
            match status {
                StatusCode::UNAUTHORIZED => {
                    headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
                }
                StatusCode::METHOD_NOT_ALLOWED => headers.insert(ALLOW, HeaderValue::from_static("POST")),
                _ => None,
            };
        }
        response
    }

    fn status(self, answer: &allot_schema::Response) -> StatusCode {
        let Some(code) = answer.errors.first().map(|failure| failure.code) else { return StatusCode::OK };
        match (&answer.data, code) {
            _ if answer.is_refused_mutation => StatusCode::METHOD_NOT_ALLOWED,
            // A 429 invites the client to send everything again, so it is only for a request that did nothing.
            (Some(data), Code::RateLimited) if holds_nothing(data) => status_of(code),
            (Some(_), _) => StatusCode::OK,
            (None, Code::Unauthenticated | Code::RateLimited) => status_of(code),
            (None, _) if self.statuses || code.is_fault() => status_of(code),
            (None, _) => StatusCode::OK,
        }
    }
}

/// Ends a request's work. Its account then holds only these bytes, until they have been sent.
pub fn charged(bytes: Vec<u8>, account: &Account) -> Bytes {
    struct Unsent(Vec<u8>, #[expect(dead_code, reason = "it is kept to be dropped")] Account);
    impl AsRef<[u8]> for Unsent {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    account.count_sent(bytes.len());
    // The memory of the connection covers so little.
    if bytes.capacity() <= 4 << 10 {
        return bytes.into();
    }
    account.finish(bytes.capacity());
    Bytes::from_owner(Unsent(bytes, account.clone()))
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden | Code::SiteSuspended | Code::QuotaExceeded => StatusCode::FORBIDDEN,
        Code::SiteNotFound | Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Conflict => StatusCode::CONFLICT,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::Timeout => StatusCode::GATEWAY_TIMEOUT,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    }
}

fn holds_nothing(data: &[u8]) -> bool {
    serde_json::from_slice(data).is_ok_and(|Json(data)| {
        data.as_object().is_none_or(|fields| fields.values().all(|field| field.is_null()))
    })
}

/// The `q` that a header such as `Accept` gives an option, or 0 if it does not list it.
fn weight(headers: &HeaderMap, name: HeaderName, option: &str) -> f32 {
    let entries = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let weights = entries.flat_map(|value| value.split(',')).filter_map(|entry| {
        let mut parts = entry.split(';').map(str::trim);
        let is_option = parts.next()?.eq_ignore_ascii_case(option);
        is_option.then(|| parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
    });
    weights.fold(0.0, f32::max)
}
