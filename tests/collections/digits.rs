//! A number keeps every digit, or is refused.

use reqwest::Method;
use serde_json::json;

use super::{ask, count, save, things};
use crate::app::{Answer, Caller};

const FIELDS: &str = r#"{name: "f", type: FLOAT}, {name: "d", type: DECIMAL}, {name: "j", type: JSON}, {name: "i", type: INT}"#;
const INSERT: &str = "mutation($item: Things_Input!) { things_insert(item: $item) { f d j } }";

/// `variables` is JSON text, which no client has parsed.
async fn send(caller: &Caller, query: &str, variables: &str) -> Answer {
    let body = format!(r#"{{"query": {}, "variables": {variables}}}"#, json!(query));
    Answer::to(caller.request(Method::POST, "/graphql").header("content-type", "application/json").body(body))
        .await
}

#[tokio::test]
async fn the_sum_of_floats_has_all_their_digits() {
    let admin = things(FIELDS, "").await.admin();
    save(
        &admin,
        "things",
        json!([{"f": 1234567890123456_u64, "i": 1}, {"f": 0.1, "i": 2}, {"f": 0.2, "i": 2}]),
    )
    .await;

    let sums = ask(&admin, r#"{ things_aggregate(groupBy: "i") { sum(field: "f") } }"#).await;

    assert_eq!(sums, json!([{"sum": "1234567890123456"}, {"sum": "0.3"}]));
}

#[tokio::test]
async fn a_sum_of_decimals_that_would_be_rounded_is_refused() {
    let admin = things(FIELDS, "").await.admin();
    let sum = r#"{ things_aggregate { sum(field: "d") } }"#;
    save(&admin, "things", json!([{"d": "1e40"}, {"d": "2e40"}])).await;
    assert_eq!(ask(&admin, sum).await[0]["sum"], format!("3{}", "0".repeat(40)));

    save(&admin, "things", json!([{"d": "0.01"}])).await;

    assert_eq!(admin.query(sum).await.code(), "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn a_json_number_that_would_lose_digits_is_refused() {
    let admin = things(FIELDS, "").await.admin();
    let record = "mutation($event: EventInput!) { recordEvents(events: [$event]) { recorded } }";

    for (query, variables) in [
        (INSERT, r#"{"item": {"d": 12345678901234567.89}}"#),
        (INSERT, r#"{"item": {"d": 0.10000000000000001}}"#),
        (INSERT, r#"{"item": {"i": 1.0000000000000000001}}"#),
        (INSERT, r#"{"item": {"j": {"ids": [123456789012345678901234]}}}"#),
        ("mutation { things_insert(item: {j: [123456789012345678901234]}) { j } }", "{}"),
        (record, r#"{"event": {"metric": "m", "segments": {"card": 123456789012345678901234}}}"#),
        (record, r#"{"event": {"metric": "m", "value": 123456789012.123456789}}"#),
        (
            r#"mutation { recordEvents(events: {metric: "m", segments: {card: 123456789012345678901234}}) { recorded } }"#,
            "{}",
        ),
    ] {
        assert_eq!(send(&admin, query, variables).await.codes(), ["BAD_INPUT"], "{query} {variables}");
    }
    let in_url = "/graphql?query=query($d:Decimal){things_list(filter:{d:{eq:$d}}){totalCount}}&variables={\"d\":12345678901234567.89}";
    assert_eq!(admin.get(in_url).await.code(), "BAD_INPUT");
    let import = admin
        .request(Method::POST, "/collections/things/import")
        .body(r#"[{"j": {"id": 123456789012345678901234}}]"#);
    assert_eq!(Answer::to(import).await.code(), "BAD_INPUT");
    assert_eq!(count(&admin, "").await, 0);

    let kept = r#"{"item": {"f": 3.14159265358979323846, "d": "12345678901234567.89", "j": [0.10000000000000001, 18446744073709551615]}}"#;
    assert_eq!(
        send(&admin, INSERT, kept).await.data()["things_insert"],
        json!({"f": std::f64::consts::PI, "d": "12345678901234567.89", "j": [0.1, u64::MAX]})
    );
}
