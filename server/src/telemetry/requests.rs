//! The span, the log line and the counts of each HTTP request.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use allot_model::Code;
use allot_store::CONTEXT;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header::UPGRADE};
use axum::response::Response;
use opentelemetry::{propagation::TextMapPropagator, trace::Status};
use opentelemetry_http::HeaderExtractor;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use regex::{Captures, Regex};
use tracing::{Span, field::Empty};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::Telemetry;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// The name of the spans that are sent to a collector.
pub(super) const TRACED: &str = "request";
const MAX_ID_BYTES: usize = 128;
const MAX_LOGGED_QUERY_BYTES: usize = 2_000;

pub struct RequestLog {
    pub span: Span,
    id: HeaderValue,
    listener: &'static str,
    method: Method,
    uri: Uri,
    began: Instant,
}

/// What a handler tells the log about its request. It travels in the response's extensions.
#[derive(Clone, Default)]
pub struct Notes {
    query: Option<Arc<str>>,
    operation: Option<String>,
    pub codes: Vec<Code>,
}

impl Notes {
    pub fn of(response: &mut Response) -> &mut Self {
        response.extensions_mut().get_or_insert_default()
    }

    pub fn of_query(query: Arc<str>, operation: Option<&str>) -> Self {
        Self {
            query: Some(query),
            operation: operation.map(|name| cut(name, MAX_ID_BYTES).to_owned()),
            codes: Vec::new(),
        }
    }

    pub fn add_to(mut self, response: &mut Response) {
        let notes = Self::of(response);
        self.codes.append(&mut notes.codes);
        *notes = self;
    }
}

/// From now on, whatever the current request or socket logs names this site.
pub fn note_site(site: &str) {
    Span::current().record("allot.site", site);
}

/// A WebSocket outlives the request that opened it, so it has a span of its own, with the same id.
pub fn socket_span(request: &HeaderMap) -> Span {
    let id = request.get(REQUEST_ID).and_then(|id| id.to_str().ok());
    tracing::info_span!(target: CONTEXT, parent: None, "socket", allot.request_id = id, allot.site = Empty)
}

impl RequestLog {
    /// Gives the request an id, unless it has brought one that can be logged.
    pub fn begin(telemetry: &Telemetry, listener: &'static str, request: &mut Request) -> Self {
        let given =
            request.headers().get(REQUEST_ID).filter(|id| id.len() <= MAX_ID_BYTES && id.to_str().is_ok());
        let (id, method, uri) =
            (given.cloned().unwrap_or_else(new_id), request.method().clone(), request.uri().clone());
        if request.headers().contains_key(UPGRADE) {
            request.headers_mut().insert(REQUEST_ID, id.clone());
        }
        let (text, is_probe) = (id.to_str().ok(), matches!(uri.path(), "/livez" | "/readyz" | "/metrics"));
        let span = if telemetry.traces.is_none() || is_probe {
            tracing::info_span!(target: CONTEXT, "untraced", allot.request_id = text, allot.site = Empty)
        } else {
            let name = format!("{method} {}", route(uri.path()));
            let span = tracing::info_span!(target: CONTEXT, TRACED, allot.request_id = text, allot.site = Empty, otel.name = name, otel.kind = "server");
            _ = span.set_parent(TraceContextPropagator::new().extract(&HeaderExtractor(request.headers())));
            span
        };
        Self { span, id, listener, method, uri, began: Instant::now() }
    }

    pub fn end(self, telemetry: &Telemetry, response: &mut Response) {
        let (took, status, span) = (self.began.elapsed(), response.status().as_u16(), &self.span);
        let Notes { query, operation, codes } = response.extensions_mut().remove().unwrap_or_default();
        response.headers_mut().insert(REQUEST_ID, self.id);
        telemetry.gauges.count_request(self.listener, status, query.is_some().then_some(took));
        codes.iter().for_each(|code| telemetry.gauges.count_error(*code));
        // The path alone: a URL's query may hold variables.
        let (method, path, ms) = (self.method.as_str(), self.uri.path(), took.as_micros() as f64 / 1e3);
        let code = codes.first().map(|code| code.as_str());
        match query.filter(|_| took >= telemetry.slow).as_deref().map(without_literals) {
            Some(query) => span.in_scope(
                || tracing::warn!(target: "requests", ms, status, code, operation, query, "slow request"),
            ),
            None => span.in_scope(
                || tracing::debug!(target: "requests", method, path, ms, status, code, operation, "request"),
            ),
        }
        if telemetry.traces.is_some() {
            span.set_attribute("http.request.method", method.to_owned());
            span.set_attribute("url.path", path.to_owned());
            span.set_attribute("http.response.status_code", i64::from(status));
            operation.into_iter().for_each(|name| span.set_attribute("graphql.operation.name", name));
            code.into_iter().for_each(|code| span.set_attribute("allot.error.code", code));
            if let Some(fault) = codes.iter().find(|code| code.is_fault()) {
                span.set_status(Status::error(fault.as_str()));
            }
        }
    }
}

fn new_id() -> HeaderValue {
    let mut digits = [0; 16];
    hex::encode_to_slice(rand::random::<[u8; 8]>(), &mut digits).expect("two digits a byte");
    HeaderValue::from_bytes(&digits).expect("hex is ASCII")
}

/// A path without the parts that a client chose, as a span's name must be.
fn route(path: &str) -> String {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "collections", _, verb @ ("import" | "export")] => format!("/collections/{{name}}/{verb}"),
        ["", "sites", _, verb @ ("backup" | "restore")] => format!("/sites/{{id}}/{verb}"),
        ["", "graphql" | "schema.graphql"] => path.to_owned(),
        _ => "/*".to_owned(),
    }
}

/// A query with its strings emptied and its comments dropped, since they may hold people's data.
fn without_literals(query: &str) -> String {
    // A comment, a block string or a string. Either kind of string may have been cut off.
    static PRIVATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)#[^\n]*\n?|"""(?:\\"""|.)*?(?:"""|\z)|"(?:\\.|[^"])*"?"#).expect("it is valid")
    });
    let emptied = |found: &Captures<'_>| if found[0].starts_with('#') { " " } else { "\"…\"" };
    PRIVATE.replace_all(cut(query, MAX_LOGGED_QUERY_BYTES), emptied).into()
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
