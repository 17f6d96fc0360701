//! Import and export, by route and by command.

mod again;
mod import;
mod interruptions;
mod real_data;
mod round_trip;
mod workbooks;

use reqwest::Method;
use serde_json::Value;

use crate::app::{Answer, Caller};

pub async fn import(caller: &Caller, collection: &str, options: &str, file: impl Into<Vec<u8>>) -> Answer {
    let path = format!("/collections/{collection}/import?{options}");
    Answer::to(caller.request(Method::POST, &path).body(file.into())).await
}

/// The first 1,000 items, by id.
pub async fn items(caller: &Caller, collection: &str, fields: &str) -> Value {
    let query = format!(
        "{{ all: {collection}_list(orderBy: {{_id: ASC}}, first: 1000) {{ nodes {{ {fields} }} }} }}"
    );
    caller.query(&query).await.data()["all"]["nodes"].take()
}

async fn count(caller: &Caller, collection: &str) -> Value {
    caller.query(&format!("{{ all: {collection}_list {{ totalCount }} }}")).await.data()["all"]["totalCount"]
        .take()
}
