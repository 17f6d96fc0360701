//! Each client has rates of its own, and a site is charged only for what it stores.

use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{INSERT, INSERT_MANY, RECORD, SITE, Street};
use crate::app::{Answer, Caller, Site, TestApp, eventually};

async fn insert(caller: &Caller, count: usize, item: Value) -> Answer {
    caller.query_with(INSERT_MANY, json!({"items": vec![item; count]})).await
}

async fn site_with(limits: Value) -> Site {
    let site = TestApp::shared().await.site_from(json!({"limits": limits})).await;
    site.admin().query(SITE).await.data();
    site
}

fn views(count: usize, page: &str) -> Value {
    json!({"events": vec![json!({"metric": "views", "segments": {"page": page}}); count]})
}

#[tokio::test]
async fn a_visitor_past_its_rate_is_told_to_wait_and_others_are_not() {
    let flags = ["--client-writes-per-minute", "2", "--member-writes-per-minute", "3"];
    let Street { app, site, neighbour } = Street::with(&flags).await;
    let from = |address| site.visitor().from(address);
    insert(&from("2001:db8::1"), 2, json!({})).await.data();
    insert(&site.member("ann").from("192.0.2.1"), 3, json!({})).await.data();

    for caller in [from("192.0.2.7, 2001:db8::2"), site.member("ann").from("192.0.2.2")] {
        let refused = insert(&caller, 2, json!({})).await;
        assert_eq!((refused.status, refused.code()), (429, "RATE_LIMITED"));
        assert!(refused.header("retry-after").is_some());
    }
    for caller in
        [from("2001:db8:0:1::1"), neighbour.visitor().from("2001:db8::1"), site.member("bob"), site.admin()]
    {
        insert(&caller, 2, json!({})).await.data();
    }
    assert_eq!(app.gauge(r#"allot_rate_refusals_total{rate="client_writes"}"#).await, 2.0);
}

#[tokio::test]
async fn only_a_trusted_proxy_can_name_the_client() {
    let Street { site, .. } =
        Street::with(&["--client-writes-per-minute", "1", "--trusted-proxy", "10.0.0.0/8"]).await;

    insert(&site.visitor().from("192.0.2.1"), 1, json!({})).await.data();

    assert_eq!(insert(&site.visitor().from("192.0.2.2"), 1, json!({})).await.code(), "RATE_LIMITED");
}

#[tokio::test]
async fn a_call_that_can_never_pass_is_past_a_limit_and_costs_nothing() {
    let site = site_with(json!({})).await;
    let inserts = (0..61).map(|n| format!("a{n}: notes_insert(item: {{}}) {{ _id }}")).join(" ");
    let closed = site_with(json!({"visitorWritesPerMinute": 0})).await;

    for refused in [
        insert(&site.visitor(), 61, json!({})).await,
        insert(&site.visitor(), 601, json!({})).await,
        site.visitor().query_with(RECORD, views(601, "/")).await,
        site.visitor().query(&format!("mutation @atomic {{ {inserts} }}")).await,
        insert(&closed.visitor(), 1, json!({})).await,
    ] {
        assert_eq!((refused.code(), refused.header("retry-after")), ("LIMIT_EXCEEDED", None));
    }

    assert_eq!(insert(&site.visitor(), 60, json!({})).await.data()["notes_insertMany"]["applied"], 60);
}

#[tokio::test]
async fn a_transaction_past_the_rate_is_refused_whole_and_costs_nothing() {
    let Street { site, .. } = Street::with(&["--client-writes-per-minute", "3"]).await;
    let three =
        "mutation @atomic { notes_insert(item: {}) { _id } notes_insertMany(items: [{}, {}]) { applied } }";
    insert(&site.visitor(), 2, json!({})).await.data();

    let refused = site.visitor().query(three).await;

    assert_eq!((refused.status, refused.code()), (429, "RATE_LIMITED"));
    insert(&site.visitor(), 1, json!({})).await.data();
}

#[tokio::test]
async fn the_answers_that_visitors_have_stored_do_not_close_a_form() {
    let site = site_with(json!({"bytes": 100_000})).await;
    let keyed = |n| format!(r#"mutation @atomic(key: "{n:030}") {{ {}: __typename }}"#, "a".repeat(3000));
    let mut answers = Vec::new();

    for n in 0..40 {
        answers.push(site.visitor().query(&keyed(n)).await);
    }

    assert_eq!(answers[39].code(), "QUOTA_EXCEEDED");
    let honest = site.visitor().from("203.0.113.9");
    honest.query_with(INSERT, json!({"item": {"text": "x".repeat(5000)}})).await.data();
}

#[tokio::test]
async fn what_is_rejected_is_charged_to_its_client_and_not_to_the_site() {
    let site = site_with(json!({"visitorWritesPerMinute": 60})).await;
    site.admin().insert("notes", json!({"code": "taken"})).await;
    let from = |host: u8| site.visitor().from(&format!("192.0.2.{host}"));
    let undone = "mutation($items: [Notes_Input!]!) @atomic {
        notes_insertMany(items: $items) { applied } notes_insert(item: {n: -1}) { _id }
    }";
    let missing = r#"mutation { notes_update(id: "none", set: {n: 1}) { _id } }"#;

    assert_eq!(insert(&from(1), 60, json!({"n": -1})).await.data()["notes_insertMany"]["applied"], 0);
    assert_eq!(insert(&from(1), 60, json!({})).await.code(), "RATE_LIMITED");
    assert_eq!(insert(&from(2), 60, json!({"code": "taken"})).await.data()["notes_insertMany"]["applied"], 0);
    assert_eq!(
        from(3).query_with(undone, json!({"items": vec![json!({}); 59]})).await.codes(),
        ["ABORTED", "BAD_INPUT"]
    );
    assert_eq!(from(4).query(missing).await.code(), "NOT_FOUND");

    assert_eq!(insert(&from(5), 60, json!({})).await.data()["notes_insertMany"]["applied"], 60);
    assert!(insert(&from(6), 60, json!({})).await.message().contains("Visitors together"));
}

#[tokio::test]
async fn events_are_counted_for_each_client_and_a_long_one_as_several() {
    let site = site_with(json!({})).await;
    let (first, second) = (site.visitor().from("192.0.2.1"), site.visitor().from("192.0.2.2"));

    first.query_with(RECORD, views(600, "/")).await.data();
    second.query_with(RECORD, views(75, &"x".repeat(2000))).await.data();

    for visitor in [first, second] {
        assert_eq!(visitor.query_with(RECORD, views(600, "/")).await.code(), "RATE_LIMITED");
    }
    site.admin().query_with(RECORD, views(1000, "/")).await.data();
    let total = site.admin().query(r#"{ metric(name: "views") { total { count } } }"#).await.data();
    assert_eq!(total["metric"]["total"]["count"], 1675);
}

#[tokio::test]
async fn a_visitor_who_uses_up_the_sites_requests_does_not_shut_its_admin_out() {
    let site = site_with(json!({"requestsPerSecond": 20})).await;
    let visitor = site.visitor();

    eventually("the visitor is refused", async || {
        let flood = join_all((0..100).map(|_| visitor.query("{ __typename }"))).await;
        site.admin().query("{ __typename }").await.data();
        flood.iter().any(|answer| answer.status == 429)
    })
    .await;
}

#[tokio::test]
async fn visitors_cannot_use_the_last_tenth_of_a_quota() {
    let (by_items, by_bytes) =
        (site_with(json!({"items": 10})).await, site_with(json!({"bytes": 100_000})).await);
    insert(&by_items.visitor(), 9, json!({})).await.data();
    by_bytes.admin().insert("notes", json!({"text": "x".repeat(90_000)})).await;

    for site in [&by_items, &by_bytes] {
        assert_eq!(site.visitor().query_with(INSERT, json!({"item": {}})).await.code(), "QUOTA_EXCEEDED");
        site.member("ann").query_with(INSERT, json!({"item": {}})).await.data();
    }
    assert_eq!(by_bytes.visitor().query_with(RECORD, views(1, "/")).await.code(), "QUOTA_EXCEEDED");
    by_bytes.admin().query_with(RECORD, views(1, "/")).await.data();
}

#[tokio::test]
async fn event_ids_count_towards_the_quota_after_their_fold() {
    let Street { app, site, .. } = Street::with(&["--fold-delay-ms", "0"]).await;
    let events = (0..500).map(|n| json!({"metric": "views", "id": n.to_string()})).collect_vec();
    site.admin().query_with(RECORD, json!({"events": events})).await.data();
    eventually("they are folded", async || app.gauge("allot_unfolded_events").await == 0.0).await;

    let usage = app
        .operator()
        .query_with("query($id: ID!) { site(id: $id) { usage { bytes } } }", json!({"id": site.id}))
        .await;

    assert!(usage.data()["site"]["usage"]["bytes"].as_u64().unwrap() > 500 * 64);
}
