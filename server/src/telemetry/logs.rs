//! Writes the log to standard error.

use std::fmt;
use std::io::{IsTerminal, Write, stderr};

use allot_store::CONTEXT;
use anyhow::{Result, anyhow};
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Scope};
use tracing_subscriber::util::SubscriberInitExt;

use super::{Settings, traces};
use crate::mode::Mode;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Text,
}

pub fn start(settings: &Settings, mode: Mode, traces: Option<&SdkTracerProvider>) -> Result<()> {
    let (filter, format) = match mode {
        Mode::Dev => ("warn", Format::Text),
        Mode::Production => ("info", Format::Json),
    };
    let filter: Targets = settings
        .log
        .as_deref()
        .unwrap_or(filter)
        .parse()
        .map_err(|cause| anyhow!("--log is not a filter: {cause}"))?;
    // At their lowest levels these print whole messages, tokens and all.
    let talkative = ["tungstenite", "tokio_tungstenite", "opentelemetry"].map(|name| (name, Level::WARN));
    let filter = filter.with_targets(talkative).with_target(CONTEXT, Level::INFO);
    let text = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_target(false)
        .with_ansi(stderr().is_terminal());
    let lines = match settings.log_format.unwrap_or(format) {
        Format::Json => JsonLines.boxed(),
        Format::Text => text.boxed(),
    };
    // A process has one log, which the first of its servers sets up.
    _ = tracing_subscriber::registry().with(lines).with(traces.map(traces::layer)).with(filter).try_init();
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panic")));
    Ok(())
}

/// Writes one flat object a line: the event's fields, and the `allot.*` fields of the spans around it.
struct JsonLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields(Vec::with_capacity(attributes.metadata().fields().len()));
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields(vec![
            ("time", format!("{:.3}", jiff::Timestamp::now()).into()),
            ("level", event.metadata().level().as_str().to_lowercase().into()),
        ]);
        for span in context.event_scope(event).into_iter().flat_map(Scope::from_root) {
            for (name, value) in span.extensions().get::<Fields>().into_iter().flat_map(|fields| &fields.0) {
                line.0.extend(name.strip_prefix("allot.").map(|name| (name, value.clone())));
            }
        }
        let trace = opentelemetry::Context::map_current(|current| current.span().span_context().clone());
        line.0.extend(trace.is_sampled().then(|| ("trace_id", trace.trace_id().to_string().into())));
        event.record(&mut line);
        _ = stderr().write_all(format!("{}\n", Value::from_iter(line.0)).as_bytes());
    }
}

struct Fields(Vec<(&'static str, Value)>);

macro_rules! as_json {
    ($($method:ident: $type:ty),+) => {
        $(fn $method(&mut self, field: &Field, value: $type) {
            self.0.push((field.name(), value.into()));
        })+
    };
}

impl Visit for Fields {
    as_json!(record_bool: bool, record_i64: i64, record_u64: u64, record_f64: f64, record_str: &str);

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
