//! What a server tells those who run it: logs, Prometheus metrics and traces.

mod gauges;
mod logs;
mod requests;
mod traces;

use std::{sync::OnceLock, time::Duration};

use anyhow::Result;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::mode::Mode;

pub(crate) use self::gauges::Readings;
pub(crate) use self::requests::{Notes, REQUEST_ID, RequestLog, note_site, socket_span};

#[derive(clap::Args, Clone)]
#[group(id = "telemetry")]
#[command(next_help_heading = "Watching")]
pub struct Settings {
    /// Which lines to log; `info,requests=debug` adds one for each request [default: info; for dev, warn]
    #[arg(long, env = "ALLOT_LOG", value_name = "FILTER")]
    log: Option<String>,
    /// How to write them [default: json; for dev, text]
    #[arg(long, env = "ALLOT_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<logs::Format>,
    /// Logs GraphQL requests that take this many milliseconds
    #[arg(long, env = "ALLOT_SLOW_REQUEST_MS", default_value_t = 1_000, value_name = "N")]
    slow_request_ms: u64,
    /// An OpenTelemetry collector to send traces to over HTTP, such as http://collector:4318
    #[arg(long, env = "ALLOT_OTLP_ENDPOINT", hide_env_values = true, value_name = "URL")]
    otlp_endpoint: Option<reqwest::Url>,
    /// The share of requests to trace, from 0 to 1, of those that bring no traceparent header
    #[arg(long, env = "ALLOT_TRACE_RATIO", default_value_t = 1.0, value_name = "RATIO")]
    trace_ratio: f64,
}

pub(crate) struct Telemetry {
    pub gauges: gauges::Gauges,
    traces: Option<SdkTracerProvider>,
    slow: Duration,
}

impl Telemetry {
    /// The first server of a process sets up the log and the traces for all of them.
    pub fn start(settings: &Settings, mode: Mode) -> Result<Self> {
        static TRACES: OnceLock<Option<SdkTracerProvider>> = OnceLock::new();
        let traces = traces::provider(settings)?;
        let traces = TRACES.get_or_init(|| traces).clone();
        logs::start(settings, mode, traces.as_ref())?;
        Ok(Self {
            gauges: gauges::Gauges::new(),
            traces,
            slow: Duration::from_millis(settings.slow_request_ms),
        })
    }

    /// Sends the spans that are still waiting.
    pub async fn flush(&self) {
        if let Some(traces) = self.traces.clone() {
            _ = tokio::task::spawn_blocking(move || traces.force_flush()).await;
        }
    }
}
