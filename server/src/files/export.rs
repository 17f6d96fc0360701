//! Items as a file, in a form that an import reads back exactly.
//!
//! In CSV a string is always quoted, and nothing else is but a list or an object, so `"7"` is not `7` and `""`
//! is not null. An apostrophe goes before a string that would pass for a formula or for JSON.

use std::io::Write;

use allot_store::Json;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::cells::{Cell, Form};
use super::read::Heading;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Csv,
    Jsonl,
}

/// Writes one collection's items.
pub struct Writer {
    format: Format,
    columns: Vec<String>,
}

impl Writer {
    pub fn new(format: Format, fields: impl IntoIterator<Item = String>) -> Self {
        let system = ["_owner", "_createdDate", "_updatedDate"].map(str::to_owned);
        Self { format, columns: ["_id".to_owned()].into_iter().chain(fields).chain(system).collect() }
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// What comes before the items. Without the byte-order mark, Excel garbles accents.
    pub fn header(&self) -> Vec<u8> {
        match self.format {
            Format::Csv => format!("\u{feff}{}\r\n", self.columns.join(",")).into(),
            Format::Jsonl => Vec::new(),
        }
    }

    pub fn write(&self, item: &Map<String, Value>, file: &mut Vec<u8>) {
        for (index, column) in self.columns.iter().enumerate() {
            let value = item.get(column).unwrap_or(&Value::Null);
            let separator = if index == 0 { "" } else { "," };
            match self.format {
                Format::Csv => write!(file, "{separator}{}", cell(value)),
                Format::Jsonl => {
                    write!(file, "{}\"{column}\":{value}", if index == 0 { "{" } else { "," })
                }
            }
            .expect("a Vec takes any bytes");
        }
        file.extend(match self.format {
            Format::Csv => b"\r\n",
            Format::Jsonl => b"}\n",
        });
    }
}

fn cell(value: &Value) -> String {
    let quote = |guard: &str, text: &str| format!("\"{guard}{}\"", text.replace('"', "\"\""));
    match value {
        Value::Null => String::new(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => quote(if needs_guard(text) { "'" } else { "" }, text),
        Value::Array(_) | Value::Object(_) => quote("", &value.to_string()),
    }
}

fn needs_guard(text: &str) -> bool {
    let formula =
        text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_number(text);
    formula || text.starts_with(['\t', '\r', '\n', '\'', '[', '{'])
}

fn is_number(text: &str) -> bool {
    text.parse::<serde_json::Number>().is_ok()
}

/// Whether a file with these columns is an export.
pub(super) fn is_header(headings: &[Heading]) -> bool {
    ["_id", "_createdDate"].iter().all(|system| headings.iter().any(|heading| heading.text == *system))
}

/// The reverse of [`cell`]. A spreadsheet that saves the file again drops quotes, and may change the delimiter.
pub(super) fn read_cell(text: &str, quoted: bool, delimiter: u8) -> Option<Cell<'_>> {
    let (text, form) = match text.strip_prefix('\'') {
        Some(guarded) if needs_guard(guarded) => (guarded, Form::String),
        _ if text.starts_with(['[', '{']) && serde_json::from_str::<Json>(text).is_ok() => (text, Form::Json),
        _ if quoted => (text, Form::String),
        _ if text.is_empty() => return None,
        _ if delimiter == b',' && (matches!(text, "true" | "false") || is_number(text)) => (text, Form::Json),
        _ => (text, Form::Loose),
    };
    Some(Cell { text: text.into(), form })
}
