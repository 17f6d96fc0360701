//! Writes the log to standard error.

use std::fmt;
use std::io::IsTerminal;

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::{Exchange, Settings};
use crate::serve::Mode;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Text,
}

pub fn start(settings: &Settings, mode: Mode) -> Result<()> {
    let (filter, format) = match mode {
        Mode::Dev => ("warn", Format::Text),
        Mode::Production => ("info", Format::Json),
    };
    let filter: Targets =
        settings.log.as_deref().unwrap_or(filter).parse().context("--log is not a filter")?;
    // At their lowest levels these print whole messages, tokens and all.
    let filter =
        filter.with_targets(["tungstenite", "tokio_tungstenite"].map(|name| (name, tracing::Level::WARN)));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = match settings.log_format.unwrap_or(format) {
        Format::Json => lines.event_format(JsonLine).boxed(),
        Format::Text => lines.with_target(false).with_ansi(std::io::stderr().is_terminal()).boxed(),
    };
    // A process has one log, which the first of its servers sets up.
    _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panic")));
    Ok(())
}

/// One flat object a line, with the current request's id and site.
struct JsonLine;

impl<S, N> FormatEvent<S, N> for JsonLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut writer: Writer, event: &Event) -> fmt::Result {
        let head = [
            ("time", format!("{:.3}", jiff::Timestamp::now())),
            ("level", event.metadata().level().as_str().to_lowercase()),
        ];
        let fields = head.into_iter().chain(Exchange::log_fields());
        let mut line = Fields(fields.map(|(name, value)| (name.to_owned(), value.into())).collect());
        event.record(&mut line);
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

struct Fields(Map<String, Value>);

macro_rules! as_json {
    ($($method:ident: $type:ty),+) => {
        $(fn $method(&mut self, field: &Field, value: $type) {
            self.0.insert(field.name().to_owned(), value.into());
        })+
    };
}

impl Visit for Fields {
    as_json!(record_bool: bool, record_i64: i64, record_u64: u64, record_f64: f64, record_str: &str);

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
