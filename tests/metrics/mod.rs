//! Recording events and asking about them.

mod calendar;
mod clearing;
mod comparing;
mod counting;
mod crashes;
mod definitions;
mod gaps;
mod guide;
pub mod plain_count;
pub mod random_filter;
mod random_questions;
mod recording;
mod retail;
mod storage;

use serde_json::{Value, json};

use crate::app::{Caller, TestApp, eventually};

const RECORD: &str = "mutation($events: [EventInput!]!, $batchId: ID) {
    recordEvents(events: $events, batchId: $batchId) { recorded duplicates rejected { index code } }
}";
const JANUARY: &str = r#"from: "2024-01-01", to: "2024-01-31""#;
const FOLD_AT_ONCE: [&str; 2] = ["--fold-delay-ms", "0"];
const FOLD_NEVER: [&str; 2] = ["--fold-delay-ms", "3600000"];
/// For requests that take a debug build on a busy machine longer than the default limit.
const PATIENT: [&str; 2] = ["--max-request-ms", "60000"];

/// An event of the metric `m` at noon UTC on a day of January 2024, with more fields.
fn on(day: usize, mut fields: Value) -> Value {
    fields["metric"] = json!("m");
    fields["at"] = json!(format!("2024-01-{day:02}T12:00:00Z"));
    fields
}

async fn send(caller: &Caller, events: impl Into<Value>) -> Value {
    caller.query_with(RECORD, json!({"events": events.into()})).await.data()["recordEvents"].take()
}

/// Sends events that must all be recorded.
async fn record(caller: &Caller, events: impl Into<Value>) {
    let events = events.into();
    let all = json!({"recorded": events.as_array().unwrap().len(), "duplicates": 0, "rejected": []});
    assert_eq!(send(caller, events).await, all);
}

/// Defines the metric `m`.
async fn define(admin: &Caller, settings: &str) {
    admin
        .query(&format!(r#"mutation {{ defineMetric(input: {{name: "m", {settings}}}) {{ name }} }}"#))
        .await
        .data();
}

fn question(arguments: &str, fields: &str) -> String {
    format!(r#"{{ metric(name: "m", {arguments}) {{ {fields} }} }}"#)
}

/// Asks about the metric `m`.
async fn ask(caller: &Caller, arguments: &str, fields: &str) -> Value {
    caller.query(&question(arguments, fields)).await.data()["metric"].take()
}

async fn january_count(caller: &Caller) -> Value {
    ask(caller, JANUARY, "total { count }").await["total"]["count"].take()
}

/// One field of each element of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}

async fn folded(app: &TestApp) {
    eventually("every event is folded", async || app.gauge("allot_unfolded_events").await == 0.0).await;
}
