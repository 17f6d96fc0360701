//! What is known of the request that the current task serves.
//!
//! A `tracing` span would format its fields for every request. This is read only when a line is logged.

use std::sync::Arc;
use std::time::Instant;

use allot_store::{Caller, Code};
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, Uri};
use axum::response::Response;
use parking_lot::Mutex;

use super::Telemetry;
use super::traces::{Span, Trace};
use crate::http::Side;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_BYTES: usize = 128;
const MAX_LOGGED_QUERY_BYTES: usize = 2_000;

tokio::task_local! {
    static CURRENT: Arc<Exchange>;
}

pub struct Exchange {
    id: HeaderValue,
    side: Side,
    method: Method,
    uri: Uri,
    began: Instant,
    trace: Option<Trace>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    caller: Option<Arc<Caller>>,
    query: Option<Arc<str>>,
    operation: Option<String>,
    codes: Vec<Code>,
}

impl Exchange {
    pub fn begin(telemetry: &Telemetry, side: Side, request: &Request) -> Arc<Self> {
        let given =
            request.headers().get(REQUEST_ID).filter(|id| id.len() <= MAX_ID_BYTES && id.to_str().is_ok());
        let is_probe =
            side == Side::Operator && matches!(request.uri().path(), "/livez" | "/readyz" | "/metrics");
        Arc::new(Self {
            id: given.cloned().unwrap_or_else(new_id),
            side,
            method: request.method().clone(),
            uri: request.uri().clone(),
            began: Instant::now(),
            trace: telemetry
                .traces
                .as_ref()
                .filter(|_| !is_probe)
                .and_then(|traces| traces.sample(request.headers())),
            notes: Mutex::default(),
        })
    }

    /// Makes this the current exchange while `work` runs.
    pub fn around<F: Future>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub fn note_caller(caller: &Arc<Caller>) {
        Self::note(|notes| notes.caller = Some(caller.clone()));
    }

    pub fn note_request(request: &allot_schema::Request) {
        Self::note(|notes| {
            notes.query = Some(request.query.clone());
            notes.operation =
                request.operation_name.as_deref().map(|name| cut(name, MAX_ID_BYTES).to_owned());
        });
    }

    pub fn note_errors(codes: impl Iterator<Item = Code>) {
        Self::note(|notes| notes.codes.extend(codes));
    }

    fn note(write: impl FnOnce(&mut Notes)) {
        _ = CURRENT.try_with(|exchange| write(&mut exchange.notes.lock()));
    }

    /// The fields that every line logged during a request carries.
    pub(super) fn log_fields() -> Vec<(&'static str, String)> {
        let fields = |exchange: &Arc<Self>| {
            let site = exchange.notes.lock().caller.as_ref().map(|caller| ("site", caller.site.clone()));
            let trace = exchange.trace.as_ref().map(|trace| ("trace_id", trace.id()));
            let id = ("request_id", exchange.id.to_str().unwrap_or_default().to_owned());
            [id].into_iter().chain(site).chain(trace).collect()
        };
        CURRENT.try_with(fields).unwrap_or_default()
    }

    pub fn end(self: Arc<Self>, telemetry: &Telemetry, response: &mut Response) {
        let (took, status) = (self.began.elapsed(), response.status());
        let (caller, Notes { query, operation, codes, .. }) = {
            let mut notes = self.notes.lock();
            let caller = notes.caller.clone();
            (caller.clone(), std::mem::replace(&mut *notes, Notes { caller, ..Notes::default() }))
        };
        response.headers_mut().insert(REQUEST_ID, self.id.clone());
        telemetry.gauges.count_request(self.side, status, query.is_some().then_some(took));
        codes.iter().for_each(|code| telemetry.gauges.count_error(*code));

        // The path alone: a URL's query may hold variables.
        let (method, path, ms) = (self.method.as_str(), self.uri.path(), took.as_micros() as f64 / 1e3);
        let (status, code) = (status.as_u16(), codes.first().map(|code| code.as_str()));
        let fault = codes.iter().find(|code| code.is_fault()).map(|code| code.as_str());
        let slow_query = query.filter(|_| took >= telemetry.slow);
        if slow_query.is_some() || tracing::enabled!(target: "requests", tracing::Level::DEBUG) {
            CURRENT.sync_scope(self.clone(), || match slow_query.as_deref().map(without_literals) {
                Some(query) => {
                    tracing::warn!(target: "requests", ms, status, code, operation, query, "slow request")
                }
                None => {
                    tracing::debug!(target: "requests", method, path, ms, status, code, operation, "request")
                }
            });
        }
        if let Some((traces, trace)) = telemetry.traces.as_ref().zip(self.trace.as_ref()) {
            let mut span = Span::new(trace, took, format!("{method} {}", route(path)), fault);
            span.text("http.request.method", Some(method)).text("url.path", Some(path));
            span.number("http.response.status_code", status.into());
            span.text("graphql.operation.name", operation.as_deref()).text("allot.error.code", code);
            span.text("allot.site", caller.as_ref().map(|caller| &*caller.site));
            span.text("allot.request_id", self.id.to_str().ok());
            traces.export(span);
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
    let (mut rest, mut kept) = (cut(query, MAX_LOGGED_QUERY_BYTES), String::new());
    while let Some(start) = rest.find(['"', '#']) {
        kept.push_str(&rest[..start]);
        rest = &rest[start..];
        let (opening, closing, escapes): (_, _, &[&str]) = match rest.as_bytes() {
            [b'#', ..] => (1, "\n", &[]),
            [b'"', b'"', b'"', ..] => (3, r#"""""#, &[r#"\""""#]),
            _ => (1, "\"", &[r"\\", r#"\""#]),
        };
        kept.push_str(if closing == "\n" { " " } else { "\"…\"" });
        rest = &rest[opening..];
        while !rest.is_empty() && !rest.starts_with(closing) {
            let escaped = escapes.iter().find_map(|escape| rest.strip_prefix(escape));
            rest = escaped.unwrap_or(&rest[rest.ceil_char_boundary(1)..]);
        }
        rest = rest.strip_prefix(closing).unwrap_or_default();
    }
    kept + rest
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
