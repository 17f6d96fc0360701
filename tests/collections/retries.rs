//! `@atomic(key:)`, and events under `@atomic`.

use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{ask, count, things};
use crate::app::{Answer, Caller, Site};

const KEY: &str = "0b9c6f0e-6d1c-4f4e-9f55-1c1f4f0e7a11";
const ORDER: &str = r#"mutation($key: String, $n: Int, $value: Decimal) @atomic(key: $key) {
    things_insert(item: {n: $n}) { _id n }
    recordEvents(events: [{metric: "revenue", value: $value}]) { recorded }
}"#;

async fn shop() -> Site {
    let site = things(r#"{name: "n", type: INT, max: 9}"#, "read: ANYONE, insert: ANYONE").await;
    let revenue = r#"mutation { defineMetric(input: {name: "revenue", record: ANYONE, minValue: 0, maxValue: 99}) { name } }"#;
    site.admin().query(revenue).await.data();
    site
}

async fn order(caller: &Caller, key: &str, n: i32) -> Answer {
    caller.query_with(ORDER, json!({"key": key, "n": n, "value": "5"})).await
}

/// The orders, and the events of their revenue.
async fn stored(site: &Site) -> [Value; 2] {
    let events = ask(&site.admin(), r#"{ metric(name: "revenue") { total { count } } }"#).await;
    [count(&site.admin(), "").await, events["total"]["count"].clone()]
}

#[tokio::test]
async fn duplicates_through_any_server_get_the_first_answer_and_change_nothing() {
    let site = shop().await;
    let callers = [site.visitor(), site.on(&site.app.another().await).visitor()];

    let answers = join_all((0..8).map(|n| order(&callers[n % 2], KEY, 1))).await;
    let reordered = callers[1].query_with(ORDER, json!({"value": "5", "n": 1, "key": KEY})).await;

    assert!(answers.iter().chain([&reordered]).map(Answer::data).all_equal());
    assert_eq!(stored(&site).await, [1, 1]);
    assert_eq!(order(&callers[0], KEY, 2).await.code(), "CONFLICT");
    assert_eq!(stored(&site).await, [1, 1]);
}

#[tokio::test]
async fn a_key_belongs_to_one_database_role_and_member() {
    let site = shop().await;

    for caller in [site.admin(), site.member("ann"), site.member("bob"), site.sandbox().member("ann")] {
        order(&caller, "1", 1).await.data();
    }

    assert_eq!([stored(&site).await, stored(&site.sandbox()).await], [[3, 3], [1, 1]]);
    assert_eq!(order(&site.visitor(), &KEY[..21], 1).await.code(), "BAD_INPUT");
    assert_eq!(order(&site.admin(), "", 1).await.code(), "BAD_INPUT");
    assert_eq!(site.admin().query_with(ORDER, json!({"kye": KEY})).await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn an_order_and_its_revenue_are_stored_together_and_a_failure_leaves_the_key_free() {
    let site = shop().await;
    let late = r#"mutation @atomic { recordEvents(events: [{metric: "revenue"}]) { recorded } things_insert(item: {n: 10}) { n } }"#;

    let too_dear = site.visitor().query_with(ORDER, json!({"key": KEY, "n": 1, "value": "100"})).await;

    assert_eq!(too_dear.codes(), ["ABORTED", "BAD_INPUT"]);
    assert_eq!(order(&site.visitor(), KEY, 10).await.codes(), ["BAD_INPUT", "ABORTED"]);
    assert_eq!(site.visitor().query(late).await.codes(), ["ABORTED", "BAD_INPUT"]);
    assert_eq!(stored(&site).await, [0, 0]);
    order(&site.visitor(), KEY, 1).await.data();
    assert_eq!(stored(&site).await, [1, 1]);
}

#[tokio::test]
async fn event_ids_count_once_in_and_out_of_transactions() {
    let admin = shop().await.admin();
    let record = async |directive: &str, ids: &[&str]| {
        let events = ids.iter().map(|id| format!(r#"{{metric: "new", id: "{id}"}}"#)).join(",");
        ask(
            &admin,
            &format!("mutation {directive} {{ recordEvents(events: [{events}]) {{ recorded duplicates }} }}"),
        )
        .await
    };

    assert_eq!(record("@atomic", &["a", "a", "b"]).await, json!({"recorded": 2, "duplicates": 1}));
    assert_eq!(record("", &["b", "c"]).await, json!({"recorded": 1, "duplicates": 1}));
    assert_eq!(record("@atomic", &["c", "d"]).await, json!({"recorded": 1, "duplicates": 1}));
    assert_eq!(ask(&admin, r#"{ metric(name: "new") { total { count } } }"#).await["total"]["count"], 4);
}

#[tokio::test]
async fn a_duplicate_gets_the_first_answer_though_its_events_would_now_be_refused() {
    let site = shop().await;
    let first = order(&site.visitor(), KEY, 1).await.data();

    ask(&site.admin(), r#"mutation { removeMetric(name: "revenue") }"#).await;

    assert_eq!(order(&site.visitor(), KEY, 1).await.data(), first);
}

#[tokio::test]
async fn a_mutation_that_fails_defines_no_metric() {
    let admin = shop().await.admin();

    for (events, n) in
        [(r#"{metric: "new"}"#, 10), (r#"{metric: "new"}, {metric: "revenue", value: 100}"#, 1)]
    {
        let write = format!(
            "recordEvents(events: [{events}]) {{ recorded }} things_insert(item: {{n: {n}}}) {{ n }}"
        );
        assert!(admin.query(&format!("mutation @atomic {{ {write} }}")).await.codes().contains(&"BAD_INPUT"));
    }

    assert_eq!(ask(&admin, "{ metrics { name } }").await, json!([{"name": "revenue"}]));
}

#[tokio::test]
async fn stored_answers_leave_the_owner_room_in_the_quota() {
    let site = shop().await;
    crate::sites::shop::operate(&site, "updateSite(ID, limits: {bytes: 50000}) { id }").await.data();
    let wordy = format!("mutation($key: String) @atomic(key: $key) {{ {}: __typename }}", "a".repeat(1000));

    let mut codes = Vec::new();
    for n in 0..60 {
        codes.extend(
            site.visitor()
                .query_with(&wordy, json!({"key": format!("{KEY}{n}")}))
                .await
                .codes()
                .iter()
                .map(ToString::to_string),
        );
        codes.dedup();
    }

    site.admin().insert("things", json!({"n": 1})).await;
    assert_eq!(codes, ["QUOTA_EXCEEDED"]);
}
