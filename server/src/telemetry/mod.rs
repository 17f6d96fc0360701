//! What a server tells those who run it: logs, Prometheus metrics and traces.

mod exchange;
mod gauges;
mod logs;
mod traces;

use std::time::Duration;

use anyhow::Result;

pub(crate) use self::exchange::Exchange;
pub(crate) use self::gauges::{Lookups, Readings};
pub(crate) use self::logs::start as start_logs;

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
    traces: Option<traces::Exporter>,
    slow: Duration,
}

impl Telemetry {
    pub fn new(settings: &Settings, store: &allot_store::Store) -> Result<Self> {
        let exporter = |endpoint| traces::Exporter::start(endpoint, settings.trace_ratio);
        Ok(Self {
            gauges: gauges::Gauges::new(store),
            traces: settings.otlp_endpoint.as_ref().map(exporter).transpose()?,
            slow: Duration::from_millis(settings.slow_request_ms),
        })
    }

    /// Sends the spans that are still waiting.
    pub async fn flush(&self) {
        if let Some(traces) = &self.traces {
            traces.flush().await;
        }
    }
}
