//! A cell of an exported CSV file, written so that it reads back exactly.
//!
//! In CSV a string is always quoted, and nothing else is but a list or an object, so `"7"` is not `7` and `""`
//! is not null. An apostrophe goes before a string that would pass for a formula or for JSON.

use crate::Json;
use serde_json::Value;

use super::{Cell, Form};

pub fn write(value: &Value) -> String {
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

/// The reverse of [`write`]. A spreadsheet that saves the file again drops quotes, and may change the delimiter.
pub fn read(text: &str, quoted: bool, delimiter: u8) -> Option<Cell<'_>> {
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
