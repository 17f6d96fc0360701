mod events;
mod exports;
mod json;
mod layouts;
mod products;
mod values;
mod workbooks;

use std::io::Write;

use allot_store::Result;
use indicatif::ProgressBar;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::import::{ImportOptions, Plan};
use super::read::Source;

fn source(bytes: &[u8]) -> Source {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    Source {
        file,
        name: "upload".to_owned(),
        max_bytes: 16 << 20,
        progress: ProgressBar::hidden(),
        account: None,
    }
}

fn berlin() -> TimeZone {
    TimeZone::get("Europe/Berlin").unwrap()
}

#[derive(Debug)]
struct Imported {
    /// Without their nulls.
    items: Value,
    /// `name:type` for each column.
    fields: String,
    notes: String,
}

/// Plans an import into a new collection of a site in Berlin. `options` is like a URL's query.
fn try_import(file: impl AsRef<[u8]>, options: &str) -> Result<Imported> {
    let query: Vec<_> = options
        .split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(k, v)| (k.into(), v.into()))
        .collect();
    let plan =
        Plan::survey(source(file.as_ref()), &ImportOptions::from_query(&query)?, "things", None, &berlin())?;
    let mut items = Vec::new();
    plan.check(2, |batch| {
        items.extend(batch.items);
        Ok(())
    })?;
    items.iter_mut().for_each(|item| item.as_object_mut().unwrap().retain(|_, value| !value.is_null()));
    let fields: Vec<_> = plan.targets.iter().map(|it| format!("{}:{}", it.name, it.reading.shape)).collect();
    Ok(Imported { items: items.into(), fields: fields.join(" "), notes: plan.notes.join("\n") })
}

#[track_caller]
fn import(file: impl AsRef<[u8]>, options: &str) -> Imported {
    try_import(file, options).unwrap()
}

impl Imported {
    #[track_caller]
    fn assert_notes(&self, mentions: &[&str]) {
        for mention in mentions {
            assert!(self.notes.contains(mention), "{:?} does not mention {mention:?}", self.notes);
        }
    }

    /// Those of the column `v`.
    fn values(&self) -> Value {
        self.items.as_array().unwrap().iter().map(|item| item["v"].clone()).collect()
    }
}

/// A table whose column `v` has these cells.
fn column(cells: &[&str]) -> String {
    cells.iter().fold("v;w\n".to_owned(), |file, cell| format!("{file}{cell};x\n"))
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, options: &str, mentions: &[&str]) {
    let message = try_import(file, options).unwrap_err().message;
    for mention in mentions {
        assert!(message.contains(mention), "{message:?} does not mention {mention:?}");
    }
}
