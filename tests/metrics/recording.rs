//! Who may record what, and that nothing counts twice.

use futures::future::join_all;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::{FOLD_AT_ONCE, PATIENT, RECORD, ask, column, define, folded, january_count, on, record, send};
use crate::app::TestApp;

fn with_id(id: &str) -> Value {
    on(1, json!({"id": id}))
}

#[tokio::test]
async fn an_id_that_comes_twice_in_one_call_counts_once() {
    let admin = TestApp::shared().await.site().await.admin();

    let result = send(&admin, ["A", "B", "A"].map(with_id)).await;

    assert_eq!(result, json!({"recorded": 2, "duplicates": 1, "rejected": []}));
    assert_eq!(january_count(&admin).await, 2);
}

#[tokio::test]
async fn an_id_is_known_after_its_fold_and_on_another_server() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let site = app.site().await;
    let (here, there) = (site.admin(), site.on(&app.another().await).admin());
    record(&here, [with_id("A")]).await;
    record(&here, [with_id("B")]).await;
    folded(&app).await;

    assert_eq!(send(&here, [with_id("A")]).await["duplicates"], 1);
    let race =
        join_all([(&here, "C"), (&here, "D"), (&there, "C")].map(|(admin, id)| send(admin, [with_id(id)])));

    assert_eq!(race.await.iter().filter(|result| result["duplicates"] == 1).count(), 1);
    assert_eq!(january_count(&there).await, 4);
}

#[tokio::test]
async fn a_call_sent_again_with_its_batch_id_counts_nothing() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let admin = app.site().await.admin();
    // Large enough to be stored as two parcels, with a second metric for a third.
    let mut events = vec![on(1, json!({"segments": {"a": "x".repeat(2000), "b": "y".repeat(2000)}})); 600];
    events.push(json!({"metric": "other"}));
    let call = async |id| {
        admin.query_with(RECORD, json!({"events": events, "batchId": id})).await.data()["recordEvents"].take()
    };

    assert_eq!(call("first").await["recorded"], 601);
    folded(&app).await;
    assert_eq!(call("first").await, json!({"recorded": 0, "duplicates": 601, "rejected": []}));
    assert_eq!(call("second").await["recorded"], 601);
    assert_eq!(january_count(&admin).await, 1200);
}

#[tokio::test]
async fn a_hundred_first_events_at_once_all_count() {
    let app = TestApp::start_with(&PATIENT).await;
    let site = app.site().await;
    let admins = [site.admin(), site.on(&app.another().await).admin()];

    join_all(
        (0..100).map(|n| record(&admins[n % 2], [on(1, json!({"segments": {format!("s{}", n % 3): n}}))])),
    )
    .await;

    assert_eq!(january_count(&admins[0]).await, 100);
    let metrics = admins[1].query("{ metrics { segments } }").await.data();
    assert_eq!(metrics["metrics"][0]["segments"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn each_of_a_visitors_bad_events_is_rejected_by_itself() {
    let site = TestApp::shared()
        .await
        .site_with(
            r#"mutation {
                a: defineMetric(input: {name: "m", segments: ["s"], record: ANYONE, minValue: 0, maxValue: 10}) { name }
                b: defineMetric(input: {name: "unbounded", record: ANYONE, minValue: 0}) { name }
                c: defineMetric(input: {name: "members", record: MEMBER}) { name }
            }"#,
        )
        .await;
    let now = Timestamp::now();
    let (bad, codes): (Vec<_>, Vec<_>) = [
        (json!({"metric": "unknown"}), "NOT_FOUND"),
        (json!({"metric": "members"}), "FORBIDDEN"),
        (json!({"metric": "unbounded", "value": 1}), "FORBIDDEN"),
        (json!({"metric": "m", "count": 2}), "FORBIDDEN"),
        (json!({"metric": "m", "count": 0}), "BAD_INPUT"),
        (json!({"metric": "m", "value": "10.01"}), "BAD_INPUT"),
        (json!({"metric": "m", "value": -1}), "BAD_INPUT"),
        (json!({"metric": "m", "value": "1e15"}), "LIMIT_EXCEEDED"),
        (json!({"metric": "m", "segments": {"unknown": 1}}), "BAD_INPUT"),
        (json!({"metric": "m", "segments": {"s": "é".repeat(1001)}}), "LIMIT_EXCEEDED"),
        (json!({"metric": "m", "segments": {"s": ["a list"]}}), "BAD_INPUT"),
        (json!({"metric": "m", "value": "1,5"}), "BAD_INPUT"),
        (json!({"metric": "m", "at": "yesterday"}), "BAD_INPUT"),
        (json!({"metric": "m", "at": now + 25.hours()}), "LIMIT_EXCEEDED"),
        (json!({"metric": "m", "at": now - 169.hours()}), "LIMIT_EXCEEDED"),
    ]
    .into_iter()
    .unzip();
    let good = json!({"metric": "m", "value": 10, "segments": {"s": "é".repeat(1000)}});

    let result = send(&site.visitor(), [bad, vec![good]].concat()).await;

    assert_eq!(column(&result["rejected"], "code"), json!(codes));
    assert_eq!(column(&result["rejected"], "index"), Value::from_iter(0..codes.len()));
    let metric = ask(&site.admin(), "lastDays: 30", "total { count sum }").await;
    assert_eq!(metric["total"], json!({"count": 1, "sum": "10"}));
    record(&site.member("ann"), [json!({"metric": "members"})]).await;
}

#[tokio::test]
async fn an_admins_rejected_event_defines_nothing() {
    let admin = TestApp::shared().await.site().await.admin();
    let too_many = Value::from_iter((0..51).map(|n| (format!("s{n}"), 1)));
    let events = json!([
        {"metric": "bad", "count": -1},
        {"metric": "m", "segments": too_many},
        {"metric": ""},
        {"metric": "m", "segments": {"kept": 1}},
    ]);

    let result = send(&admin, events).await;

    assert_eq!(column(&result["rejected"], "code"), json!(["BAD_INPUT", "LIMIT_EXCEEDED", "BAD_INPUT"]));
    let metrics = admin.query("{ metrics { name segments record } }").await.data();
    assert_eq!(metrics["metrics"], json!([{"name": "m", "segments": ["kept"], "record": "ADMIN"}]));
}

#[tokio::test]
async fn a_call_with_too_many_events_stores_none() {
    let admin = TestApp::shared().await.site().await.admin();
    define(&admin, "").await;

    let answer = admin.query_with(RECORD, json!({"events": vec![on(1, json!({})); 1001]})).await;

    assert_eq!(answer.code(), "LIMIT_EXCEEDED");
    assert_eq!(january_count(&admin).await, 0);
}

#[tokio::test]
async fn an_event_that_its_batch_was_recorded_without_is_no_duplicate() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let admin = app.site().await.admin();
    define(&admin, "minValue: 0, maxValue: 100").await;
    let events = [1, 200].map(|value| on(1, json!({"value": value})));
    let call = async || {
        admin.query_with(RECORD, json!({"events": events, "batchId": "A"})).await.data()["recordEvents"]
            .take()
    };
    assert_eq!(call().await["recorded"], 1);
    folded(&app).await;
    define(&admin, "maxValue: 1000").await;

    let again = call().await;

    assert_eq!(
        again,
        json!({"recorded": 0, "duplicates": 1, "rejected": [{"index": 1, "code": "CONFLICT"}]})
    );
    assert_eq!(january_count(&admin).await, 1);
}
