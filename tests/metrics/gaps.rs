//! A figure that may miss events says so.

use serde_json::{Value, json};

use super::{FOLD_AT_ONCE, JANUARY, ask, column, define, folded, on, question, record, send};
use crate::app::TestApp;

#[tokio::test]
async fn rows_and_other_make_the_total_when_there_are_more_values_than_are_kept() {
    // The least setting keeps 11 values in each of the 64 splits.
    let app = TestApp::start_with(&[FOLD_AT_ONCE, ["--max-segment-values", "1"]].concat()).await;
    let admin = app.site().await.admin();
    let view = |day, page: usize| {
        on(day, json!({"value": "0.5", "user": page.to_string(), "segments": {"page": page}}))
    };
    record(&admin, [view(1, 0)]).await;
    for first in [0, 1000, 2000] {
        record(&admin, Value::from_iter((first..first + 1000).map(|page| view(2, page)))).await;
    }
    let fields = r#"complete total { count sum users }
        breakdown(segment: "page", first: 1000) { complete distinct rows { count } other { count sum } }"#;
    let check = async || {
        let metric = ask(&admin, JANUARY, fields).await;
        let counts: Vec<u64> = [2].into_iter().chain([1; 703]).collect();
        assert_eq!(metric["total"], json!({"count": 3001, "sum": "1500.5", "users": 3000}));
        assert_eq!(column(&metric["breakdown"]["rows"], "count"), json!(counts));
        assert_eq!(metric["breakdown"]["other"], json!({"count": 3001 - 705, "sum": "1148"}));
        assert_eq!(metric["breakdown"]["distinct"], 11 * 64);
        assert_eq!([&metric["complete"], &metric["breakdown"]["complete"]], [true, false]);
    };

    check().await;
    folded(&app).await;
    check().await;
    let page = async |page| {
        ask(&admin, &format!("{JANUARY}, where: {{page: {page}}}"), "complete total { count }").await
    };
    assert_eq!(page(0).await, json!({"complete": true, "total": {"count": 2}}));
    assert_eq!(page(2999).await, json!({"complete": false, "total": {"count": 0}}));
    let before =
        ask(&admin, r#"from: "2024-01-01", to: "2024-01-01""#, r#"breakdown(segment: "page") { complete }"#)
            .await;
    assert_eq!(before["breakdown"]["complete"], true);
}

#[tokio::test]
async fn a_combination_and_users_by_cover_only_the_days_on_which_they_were_defined() {
    let admin = TestApp::shared().await.site().await.admin();
    let event = |day| [on(day, json!({"user": "ann", "segments": {"a": "x", "b": "y"}}))];
    let both = r#"combinations: [["a", "b"]], usersBy: ["a"]"#;
    define(&admin, &format!(r#"segments: ["a", "b"], {both}"#)).await;
    record(&admin, event(1)).await;
    define(&admin, "combinations: [], usersBy: []").await;
    record(&admin, event(2)).await;
    define(&admin, both).await;
    record(&admin, event(3)).await;
    let days =
        |from, conditions| format!(r#"from: "2024-01-0{from}", to: "2024-01-03", where: {conditions}"#);

    let pair = r#"{a: "x", b: "y"}"#;
    let fields = "complete total { count users }";
    assert_eq!(
        ask(&admin, &days(1, pair), fields).await,
        json!({"complete": false, "total": {"count": 2, "users": null}})
    );
    assert_eq!(
        ask(&admin, &days(3, pair), fields).await,
        json!({"complete": true, "total": {"count": 1, "users": null}})
    );
    let single =
        ask(&admin, &days(1, r#"{a: "x"}"#), "complete total { count users } series { users }").await;
    assert_eq!((&single["complete"], &single["total"]), (&json!(true), &json!({"count": 3, "users": null})));
    assert_eq!(column(&single["series"], "users"), json!([1, null, 1]));
    let by_users = question(&days(1, "{}"), r#"breakdown(segment: "a", orderBy: USERS) { distinct }"#);
    assert_eq!(admin.query(&by_users).await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn a_request_may_read_only_so_many_bytes() {
    let app = TestApp::start_with(&[FOLD_AT_ONCE, ["--max-metric-bytes", "20000"]].concat()).await;
    let admin = app.site().await.admin();
    record(&admin, Value::from_iter((0..1000).map(|user| on(1, json!({"user": user.to_string()}))))).await;
    folded(&app).await;

    assert_eq!(admin.query(&question(JANUARY, "total { users }")).await.code(), "LIMIT_EXCEEDED");
    assert_eq!(ask(&admin, JANUARY, "total { count }").await["total"]["count"], 1000);
}

#[tokio::test]
async fn a_new_combination_does_not_hide_what_an_older_one_counted() {
    let admin = TestApp::shared().await.site().await.admin();
    let event = |day| [on(day, json!({"segments": {"a": "x", "b": "y"}}))];
    define(&admin, r#"segments: ["a", "b", "c"], combinations: [["a", "b", "c"]]"#).await;
    record(&admin, event(1)).await;
    define(&admin, r#"combinations: [["a", "b", "c"], ["a", "b"]]"#).await;
    record(&admin, event(2)).await;

    let pair =
        ask(&admin, &format!(r#"{JANUARY}, where: {{a: "x", b: "y"}}"#), "complete total { count }").await;
    let fields = r#"breakdown(segment: "b") { complete rows { count } }"#;
    let rows = ask(&admin, &format!(r#"{JANUARY}, where: {{a: "x"}}"#), fields).await;

    assert_eq!(pair, json!({"complete": true, "total": {"count": 2}}));
    assert_eq!(rows["breakdown"], json!({"complete": true, "rows": [{"count": 2}]}));
}

#[tokio::test]
async fn months_that_are_not_kept_take_no_events_and_are_not_complete() {
    let admin = TestApp::shared().await.site().await.admin();
    define(&admin, "keepMonths: 1").await;

    let result = send(&admin, [on(1, json!({})), json!({"metric": "m"})]).await;

    assert_eq!(
        result,
        json!({"recorded": 1, "duplicates": 0, "rejected": [{"index": 0, "code": "LIMIT_EXCEEDED"}]})
    );
    assert_eq!(ask(&admin, JANUARY, "complete").await["complete"], false);
    assert_eq!(ask(&admin, "lastDays: 7", "complete").await["complete"], true);
}
