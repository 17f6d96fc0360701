//! Sends a span for each request to an OpenTelemetry collector, as OTLP in JSON.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

const EXPORT_EVERY: Duration = Duration::from_secs(1);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(3);
/// Spans beyond these are dropped, so that a collector that is slow or down costs no more memory.
const MAX_WAITING_SPANS: usize = 4096;
const KIND_SERVER: u8 = 2;
const STATUS_ERROR: u8 = 2;

/// A request's place in a trace.
pub struct Trace {
    id: u128,
    parent: Option<u64>,
}

impl Trace {
    pub fn id(&self) -> String {
        format!("{:032x}", self.id)
    }

    /// Reads a W3C `traceparent`, and whether its sender is recording the trace.
    fn continued(header: &str) -> Option<(Self, bool)> {
        let ["00", id, parent, flags] = header.split('-').collect::<Vec<_>>()[..] else { return None };
        let hex = |text: &str, digits| u128::from_str_radix(text, 16).ok().filter(|_| text.len() == digits);
        let (id, parent) = (hex(id, 32).filter(|id| *id != 0)?, hex(parent, 16).filter(|id| *id != 0)?);
        Some((Self { id, parent: Some(parent as u64) }, hex(flags, 2)? & 1 == 1))
    }
}

pub struct Span(Value);

impl Span {
    /// A span that ends now.
    pub fn new(trace: &Trace, took: Duration, name: String, fault: Option<&str>) -> Self {
        let end = jiff::Timestamp::now().as_nanosecond();
        Self(json!({
            "traceId": trace.id(),
            "spanId": format!("{:016x}", rand::random::<u64>().max(1)),
            "parentSpanId": trace.parent.map(|id| format!("{id:016x}")).unwrap_or_default(),
            "name": name,
            "kind": KIND_SERVER,
            "startTimeUnixNano": (end - took.as_nanos() as i128).to_string(),
            "endTimeUnixNano": end.to_string(),
            "status": fault.map_or(json!({}), |code| json!({"code": STATUS_ERROR, "message": code})),
            "attributes": [],
        }))
    }

    pub fn text(&mut self, key: &str, value: Option<&str>) -> &mut Self {
        self.attribute(value.map(|value| text_attribute(key, value)))
    }

    pub fn number(&mut self, key: &str, value: i64) -> &mut Self {
        self.attribute(Some(json!({"key": key, "value": {"intValue": value.to_string()}})))
    }

    fn attribute(&mut self, attribute: Option<Value>) -> &mut Self {
        if let Some(attributes) = self.0["attributes"].as_array_mut() {
            attributes.extend(attribute);
        }
        self
    }
}

fn text_attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

#[derive(Clone)]
pub struct Exporter {
    client: reqwest::Client,
    url: String,
    ratio: f64,
    waiting: Arc<Mutex<Vec<Value>>>,
}

impl Exporter {
    pub fn start(endpoint: &reqwest::Url, ratio: f64) -> Result<Self> {
        ensure!(
            matches!(endpoint.scheme(), "http" | "https"),
            "--otlp-endpoint must start with http:// or https://"
        );
        ensure!((0.0..=1.0).contains(&ratio), "--trace-ratio must be from 0 to 1");
        let base = endpoint.as_str().trim_end_matches('/').trim_end_matches("/v1/traces");
        let client = reqwest::Client::builder().timeout(EXPORT_TIMEOUT).build()?;
        let exporter = Self { client, url: format!("{base}/v1/traces"), ratio, waiting: Arc::default() };
        let background = exporter.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(EXPORT_EVERY).await;
                background.flush().await;
            }
        });
        Ok(exporter)
    }

    /// None if the request is not to be traced.
    pub fn sample(&self, headers: &HeaderMap) -> Option<Trace> {
        match headers.get("traceparent").and_then(|header| Trace::continued(header.to_str().ok()?)) {
            Some((trace, sampled)) => sampled.then_some(trace),
            None => rand::random_bool(self.ratio)
                .then(|| Trace { id: rand::random::<u128>().max(1), parent: None }),
        }
    }

    pub fn export(&self, span: Span) {
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING_SPANS {
            waiting.push(span.0);
        }
    }

    pub async fn flush(&self) {
        let spans = std::mem::take(&mut *self.waiting.lock());
        if spans.is_empty() {
            return;
        }
        let service = [("service.name", "allot"), ("service.version", env!("CARGO_PKG_VERSION"))];
        let resource = json!({"attributes": service.map(|(key, value)| text_attribute(key, value))});
        let scope = json!({"scope": {"name": "allot"}, "spans": spans});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]});
        let sent = self.client.post(&self.url).json(&body).send().await;
        if let Err(error) = sent.and_then(reqwest::Response::error_for_status) {
            tracing::warn!(cause = %error.without_url(), "cannot send traces to --otlp-endpoint");
        }
    }
}
