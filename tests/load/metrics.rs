//! A question about a day costs about a day.

use bson::doc;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{RECORD, Street};
use crate::app::{Caller, TestApp, eventually};

fn view(day: u8, page: &str) -> Value {
    json!({"metric": "views", "at": format!("2024-03-{day:02}T12:00:00Z"), "user": page, "segments": {"page": page}})
}

fn junk(number: usize) -> String {
    format!("{number}{}", "x".repeat(1990))
}

async fn pages(admin: &Caller, from: u8, to: u8) -> crate::app::Answer {
    let figures = r#"total { count users } breakdown(segment: "page") { complete rows { value count } }"#;
    admin
        .query(&format!(
            r#"{{ metric(name: "views", from: "2024-03-{from:02}", to: "2024-03-{to:02}") {{ {figures} }} }}"#
        ))
        .await
}

#[tokio::test]
async fn a_day_is_answered_in_a_month_that_is_too_large_to_read() {
    let street = Street::with(&["--fold-delay-ms", "0", "--max-request-ms", "60000"]).await;
    let mut events = (0..2000).map(|n| view(1, &junk(n))).collect_vec();
    events.extend([view(9, "/"), view(9, "/"), view(9, &junk(7))]);
    for events in events.chunks(500) {
        street.site.admin().query_with(RECORD, json!({"events": events})).await.data();
    }
    eventually("they are folded", async || street.app.gauge("allot_unfolded_events").await == 0.0).await;
    street.app.stop().await;
    let flags = ["--fold-delay-ms", "600000", "--max-metric-bytes", "1000000", "--max-request-ms", "60000"];
    let admin = street.site.on(&TestApp::start_on(&street.app.uri, &flags).await).admin();
    let expected = |count: u8, users: u8, rows: Value| json!({"total": {"count": count, "users": users}, "breakdown": {"complete": true, "rows": rows}});
    let row = |value: &str, count: u8| json!({"value": value, "count": count});

    assert_eq!(pages(&admin, 1, 31).await.code(), "LIMIT_EXCEEDED");
    assert_eq!(
        pages(&admin, 9, 9).await.data()["metric"],
        expected(3, 2, json!([row("/", 2), row(&junk(7), 1)]))
    );

    // A value that only another day had, and a new one, which both wait in the inbox.
    admin
        .query_with(RECORD, json!({"events": [view(9, &junk(8)), view(9, "/new"), view(1, "/other")]}))
        .await
        .data();
    let rows = json!([row("/", 2), row("/new", 1), row(&junk(7), 1), row(&junk(8), 1)]);
    assert_eq!(pages(&admin, 5, 10).await.data()["metric"], expected(5, 4, rows));
}

#[tokio::test]
async fn a_long_inbox_is_read_to_its_end_however_slowly_it_comes() {
    let (patient, _mongod) =
        TestApp::alone(&["--fold-delay-ms", "600000", "--max-request-ms", "60000"]).await;
    let street = Street::on(patient).await;
    street.app.sabotage(Some(doc! {"failCommands": ["commitTransaction"], "errorCode": 112})).await;
    for call in 0..5 {
        let events = (0..1000).map(|n| json!({"metric": "views", "id": format!("{call}-{n}")})).collect_vec();
        street.site.admin().query_with(RECORD, json!({"events": events})).await.data();
    }
    street.app.kill();
    let slow = doc! {"failCommands": ["getMore", "update"], "blockConnection": true, "blockTimeMS": 6000, "namespace": "allot_shared.default-1@inbox"};
    street.app.sabotage(Some(slow)).await;
    let app = TestApp::start_on(&street.app.uri, &[]).await;

    let total = street.site.on(&app).admin().query(r#"{ metric(name: "views") { total { count } } }"#).await;

    assert_eq!(total.data()["metric"]["total"]["count"], 5000);
}
