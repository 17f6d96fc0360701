//! Items as a file, in a form that an import reads back exactly.

use std::io::Write;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::cells::exported;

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
                Format::Csv => write!(file, "{separator}{}", exported::write(value)),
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
