//! Sums, users and rows.

use serde_json::{Value, json};

use super::{FOLD_AT_ONCE, JANUARY, ask, column, define, folded, january_count, on, question, record};
use crate::app::TestApp;

#[tokio::test]
async fn a_user_of_two_months_is_one_user() {
    let admin = TestApp::shared().await.site().await.admin();
    let visit = |(user, day)| json!({"metric": "m", "user": user, "at": format!("2024-{day}T12:00:00Z")});
    record(&admin, [("a", "01-31"), ("b", "01-31"), ("b", "02-01"), ("c", "02-01")].map(visit)).await;

    let metric =
        ask(&admin, r#"from: "2024-01-31", to: "2024-02-01""#, "total { users } series { users }").await;

    assert_eq!(metric, json!({"total": {"users": 3}, "series": [{"users": 2}, {"users": 2}]}));
}

#[tokio::test]
async fn awkward_values_are_rows_as_they_were_sent() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let (admin, long) = (app.site().await.admin(), "x".repeat(600));
    let in_byte_order = ["", "\0", "$", "$5", "0", "a.b", "a:b", "ab", &long];
    record(&admin, in_byte_order.map(|value| on(1, json!({"segments": {"$a.\0": value}})))).await;
    folded(&app).await;

    let metric = ask(&admin, JANUARY, r#"breakdown(segment: "$a.\u0000") { distinct rows { value } }"#).await;

    assert_eq!(column(&metric["breakdown"]["rows"], "value"), json!(in_byte_order));
    assert_eq!(metric["breakdown"]["distinct"], 9);
}

#[tokio::test]
async fn numbers_and_booleans_count_as_their_text_and_null_as_absent() {
    let admin = TestApp::shared().await.site().await.admin();
    let values = [json!(7), json!("7"), json!(true), json!(1.5), Value::Null];
    record(&admin, values.map(|value| on(1, json!({"segments": {"s": value}})))).await;

    let metric =
        ask(&admin, JANUARY, r#"breakdown(segment: "s") { rows { value count } other { count } }"#).await;
    let sevens = ask(&admin, &format!("{JANUARY}, where: {{s: 7}}"), "total { count }").await;

    let rows =
        json!([{"value": "7", "count": 2}, {"value": "1.5", "count": 1}, {"value": "true", "count": 1}]);
    assert_eq!(metric["breakdown"], json!({"rows": rows, "other": {"count": 1}}));
    assert_eq!(sevens["total"]["count"], 2);
}

#[tokio::test]
async fn sums_are_exact_and_only_events_with_a_value_are_averaged() {
    let admin = TestApp::shared().await.site().await.admin();
    record(&admin, vec![on(1, json!({"value": 0.1})); 10]).await;
    record(&admin, [on(2, json!({"value": 0})), on(2, json!({})), on(2, json!({"value": 3, "count": 5}))])
        .await;
    record(&admin, vec![on(3, json!({"value": "999999999999999.9999999994", "count": i32::MAX})); 3]).await;

    let range = r#"from: "2024-01-01", to: "2024-01-04""#;
    let days =
        ask(&admin, range, "series { ... on Measures { count sum avg min max } }").await["series"].take();

    assert_eq!(days[0], json!({"count": 10, "sum": "1", "avg": 0.1, "min": "0.1", "max": "0.1"}));
    assert_eq!(days[1], json!({"count": 7, "sum": "3", "avg": 1.5, "min": "0", "max": "3"}));
    assert_eq!(days[2]["sum"], "2999999999999999.999999997");
    assert_eq!(days[2]["count"], 6_442_450_941_u64);
    assert_eq!(days[3], json!({"count": 0, "sum": "0", "avg": null, "min": null, "max": null}));
}

#[tokio::test]
async fn a_question_that_the_definition_cannot_answer_is_refused() {
    let admin = TestApp::shared().await.site().await.admin();
    define(&admin, r#"segments: ["a", "b"]"#).await;

    for (conditions, fields, code, cause) in [
        ("{c: 1}", "name", "BAD_INPUT", "no segment \"c\""),
        ("{a: 1, b: 1}", "name", "BAD_INPUT", "combinations"),
        ("{a: [1]}", "name", "BAD_INPUT", "list"),
        ("{a: 1}", r#"breakdown(segment: "b") { distinct }"#, "BAD_INPUT", "combinations"),
        ("{a: 1}", "series(interval: HOUR) { count }", "BAD_INPUT", "Hours"),
        ("{}", r#"breakdown(segment: "a", orderBy: USERS) { distinct }"#, "BAD_INPUT", "usersBy"),
        ("{}", r#"breakdown(segment: "a", offset: -1) { distinct }"#, "BAD_INPUT", "offset"),
        ("{}", r#"breakdown(segment: "a", first: 1001) { distinct }"#, "LIMIT_EXCEEDED", "1000"),
    ] {
        let answer = admin.query(&question(&format!("where: {conditions}"), fields)).await;
        assert!(
            answer.code() == code && answer.message().contains(cause),
            "{conditions} {fields}: {}",
            answer.text
        );
    }
}

#[tokio::test]
async fn sites_and_databases_with_the_same_metric_and_ids_count_apart() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let (shop, shop2) =
        (app.site_from(json!({"id": "shop"})).await, app.site_from(json!({"id": "shop2"})).await);
    let admins = [shop.admin(), shop.sandbox().admin(), shop2.admin()];
    for (admin, count) in admins.iter().zip(1..) {
        record(admin, [on(1, json!({"id": "same", "count": count}))]).await;
    }
    folded(&app).await;

    for (admin, count) in admins.iter().zip(1..) {
        assert_eq!(january_count(admin).await, count);
    }
    assert_eq!(january_count(&shop2.sandbox().admin()).await, 0);
}

#[tokio::test]
async fn a_null_in_where_is_refused_and_an_unset_variable_drops_its_condition() {
    let admin = TestApp::shared().await.site().await.admin();
    record(&admin, [on(1, json!({"segments": {"referrer": "a"}})), on(1, json!({}))]).await;
    let ask = format!(
        "query($r: String) {}",
        question(&format!("{JANUARY}, where: {{referrer: $r}}"), "total { count }")
    );

    assert_eq!(admin.query_with(&ask, json!({"r": null})).await.code(), "BAD_INPUT");
    assert_eq!(admin.query(&ask).await.data()["metric"]["total"]["count"], 2);
}
