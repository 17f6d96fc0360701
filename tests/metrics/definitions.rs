//! Defining, changing and removing metrics.

use bson::doc;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::json;

use super::{FOLD_AT_ONCE, ask, column, define, folded, january_count, on, question, record, send};
use crate::app::{TestApp, eventually};

const REMOVE: &str = r#"mutation { removeMetric(name: "m") }"#;

#[tokio::test]
async fn what_is_left_out_stays_and_null_resets() {
    let admin = TestApp::shared().await.site().await.admin();
    define(
        &admin,
        r#"segments: ["a"], usersBy: ["a"], read: MEMBER, minValue: 1, maxValue: 2, keepMonths: 3"#,
    )
    .await;

    define(&admin, "record: ANYONE, maxValue: null, usersBy: null").await;

    let metrics =
        admin.query("{ metrics { segments usersBy record read minValue maxValue keepMonths } }").await;
    let expected = json!({
        "segments": ["a"], "usersBy": [], "record": "ANYONE", "read": "MEMBER",
        "minValue": "1", "maxValue": null, "keepMonths": 3,
    });
    assert_eq!(metrics.data()["metrics"], json!([expected]));
}

#[tokio::test]
async fn a_definition_that_contradicts_itself_is_refused() {
    let admin = TestApp::shared().await.site().await.admin();

    for settings in [
        r#"segments: ["a", "a"]"#,
        r#"segments: [""]"#,
        r#"usersBy: ["a"]"#,
        r#"segments: ["a"], combinations: [["a"]]"#,
        r#"segments: ["a"], combinations: [["a", "b"]]"#,
        r#"segments: ["a", "b"], combinations: [["a", "b"], ["b", "a"]]"#,
        "read: OWNER",
        "minValue: 2, maxValue: 1",
        "keepMonths: 0",
    ] {
        let define = format!(r#"mutation {{ defineMetric(input: {{name: "m", {settings}}}) {{ name }} }}"#);
        assert_eq!(admin.query(&define).await.code(), "BAD_INPUT", "{settings}");
    }
    let left = admin.query(r#"{ metrics { name } metric(name: "m") { name } }"#).await;
    assert_eq!(left.data(), json!({"metrics": [], "metric": null}));
}

#[tokio::test]
async fn only_those_whom_read_admits_see_a_metric() {
    let site = TestApp::shared().await.site().await;
    define(&site.admin(), "read: MEMBER, record: ANYONE").await;

    assert_eq!(january_count(&site.member("ann")).await, 0);
    assert_eq!(site.visitor().query(&question("", "total { count }")).await.code(), "FORBIDDEN");
    assert_eq!(site.visitor().query("{ metrics { name } }").await.data(), json!({"metrics": []}));
    assert_eq!(site.member("ann").query(REMOVE).await.code(), "FORBIDDEN");
}

#[tokio::test]
async fn a_sandbox_token_can_draft_a_metric_but_not_alter_one_that_live_has() {
    let site = TestApp::shared().await.site().await;
    let sandbox = site.sandbox().admin();
    define(&sandbox, "read: ANYONE").await;
    assert_eq!(site.admin().query("{ metrics { name } }").await.data(), json!({"metrics": []}));
    sandbox.query(REMOVE).await.data();
    record(&sandbox, [on(1, json!({"segments": {"a": 1}})), on(1, json!({"segments": {"b": 1}}))]).await;
    define(&site.admin(), r#"segments: ["a", "b"]"#).await;

    let opening = r#"mutation { defineMetric(input: {name: "m", read: ANYONE}) { name } }"#;
    assert_eq!(sandbox.query(opening).await.code(), "FORBIDDEN");
    assert_eq!(sandbox.query(REMOVE).await.code(), "FORBIDDEN");
    assert_eq!(
        send(&sandbox, [on(1, json!({"segments": {"c": 1}}))]).await["rejected"][0]["code"],
        "FORBIDDEN"
    );
}

#[tokio::test]
async fn one_mutation_can_define_a_metric_and_record_to_it() {
    let admin = TestApp::shared().await.site().await.admin();
    let both = r#"mutation {
        defineMetric(input: {name: "m", maxValue: 1}) { name }
        first: recordEvents(events: [{metric: "m", value: 2}, {metric: "new"}]) { recorded }
        second: recordEvents(events: [{metric: "new"}, {metric: "newer"}]) { recorded }
    }"#;

    let answer = admin.query(both).await.data();

    assert_eq!([&answer["first"]["recorded"], &answer["second"]["recorded"]], [1, 2]);
}

#[tokio::test]
async fn a_removed_metric_is_erased_and_its_successor_starts_empty() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let site = app.site().await;
    let event = on(1, json!({"id": "A", "user": "ann", "segments": {"s": "x"}}));
    record(&site.admin(), [event.clone()]).await;
    record(&site.sandbox().admin(), [event.clone()]).await;
    folded(&app).await;
    let stored = async || app.stored(doc! {"_id": {"$regex": format!("^{}@", site.id)}}).await.len();
    assert_eq!(stored().await, 8);

    assert_eq!(site.admin().query(REMOVE).await.data(), json!({"removeMetric": true}));

    assert_eq!(site.admin().query(REMOVE).await.data(), json!({"removeMetric": false}));
    eventually("the metric is erased", async || stored().await == 0).await;
    record(&site.admin(), [event]).await;
    assert_eq!(january_count(&site.admin()).await, 1);
}

#[tokio::test]
async fn months_older_than_keep_months_leave_answers_and_then_storage() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let admin = app.site().await.admin();
    let this_month = TimeZone::UTC.to_datetime(Timestamp::now()).date().first_of_month();
    let months = [2, 1, 0].map(|back| this_month - back.months());
    record(
        &admin,
        months.map(|first| json!({"metric": "m", "at": format!("{first}T00:00:00Z"), "user": "ann"})),
    )
    .await;
    folded(&app).await;
    let counts = async || {
        let metric =
            ask(&admin, &format!(r#"from: "{}""#, months[0]), "series(interval: MONTH) { count }").await;
        column(&metric["series"], "count")
    };
    assert_eq!(counts().await, json!([1, 1, 1]));

    define(&admin, "keepMonths: 1").await;

    assert_eq!(counts().await, json!([0, 1, 1]));
    eventually("the month is erased", async || app.stored(doc! {"born": {"$exists": true}}).await.len() == 4)
        .await;
    define(&admin, "keepMonths: null").await;
    for (from, complete) in [(&months[0], false), (&months[1], true)] {
        assert_eq!(ask(&admin, &format!(r#"from: "{from}""#), "complete").await["complete"], complete);
    }
    record(&admin, [json!({"metric": "m", "at": format!("{}T00:00:00Z", months[0]), "count": 5})]).await;
    folded(&app).await;
    assert_eq!(counts().await, json!([5, 1, 1]));
}
