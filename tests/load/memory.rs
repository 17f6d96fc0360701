//! All that grows with a request is charged to the memory budget.

use futures::future::{join_all, select_all};
use itertools::Itertools;
use reqwest::Method;
use serde_json::json;

use super::Street;
use crate::app::{Answer, eventually};
use crate::serving::Upload;

/// 64 MiB, of which work has 47.
const SMALL: [&str; 2] = ["--memory-bytes", "67108864"];

/// Stores a note of 100 KB, and gives a query that asks for it so many times.
async fn aliases(street: &Street, times: usize) -> String {
    let id = street.site.admin().insert("notes", json!({"text": "x".repeat(100_000)})).await;
    format!(r#"{{ notes_get(id: "{id}") {{ {} }} }}"#, (0..times).map(|n| format!("a{n}: text")).join(" "))
}

async fn assert_all_is_given_back(street: &Street) {
    eventually("only connections and schemas hold memory", async || {
        street.budget("used", "memory").await < 3e6
    })
    .await;
    assert_eq!(street.budget("used", "requests").await + street.budget("used", "queries").await, 0.0);
}

#[tokio::test]
async fn answers_that_are_never_read_hold_only_their_clients_share() {
    let street =
        Street::with(&[SMALL, ["--max-request-ms", "3000"], ["--max-stall-ms", "170000"]].concat()).await;
    let body = json!({"query": aliases(&street, 100).await}).to_string();
    let mut unread = Vec::new();
    for _ in 0..12 {
        let mut upload =
            Upload::begin(&street.site.visitor(), &format!("content-length: {}", body.len())).await;
        upload.send(&body).await;
        unread.push(upload);
    }

    eventually("the last ones have given up", async || {
        street.budget("refusals_total", "memory").await > 0.0
            && street.budget("used", "requests").await == 0.0
    })
    .await;

    let used = street.budget("used", "memory").await;
    assert!((10e6..40e6).contains(&used), "{used}");
    street.assert_others_are_served().await;
    drop(unread);
    assert_all_is_given_back(&street).await;
}

#[tokio::test]
async fn large_answers_that_do_not_fit_together_are_given_in_turn() {
    let street = Street::with(&[SMALL, ["--max-request-ms", "120000"]].concat()).await;
    let (query, visitor) = (aliases(&street, 60).await, street.site.visitor());

    let answers = join_all((0..8).map(|_| visitor.query(&query))).await;

    for answer in answers {
        assert_eq!(answer.data()["notes_get"]["a59"].as_str().unwrap().len(), 100_000);
    }
    assert_all_is_given_back(&street).await;
}

#[tokio::test]
async fn what_could_never_fit_is_past_a_limit_and_not_worth_a_retry() {
    let street = Street::with(&[SMALL, ["--max-request-ms", "120000"]].concat()).await;
    let visitor = street.site.visitor();
    let fields = (0..6_000).map(|n| format!("a{n}: name")).join(" ");
    let wide = (0..200).map(|n| json!({"name": format!("f{n}"), "type": "INT"})).collect_vec();
    let define =
        r#"mutation($f: [FieldInput!]!) { createCollection(input: {name: "wide", fields: $f}) { name } }"#;
    street.site.admin().query_with(define, json!({"f": wide})).await.data();

    for answer in [
        visitor.query(&aliases(&street, 400).await).await,
        visitor.query_with("{ __typename }", json!({"unused": vec![0; 400_000]})).await,
        street.site.admin().query(&format!("{{ collections {{ fields {{ {fields} }} }} }}")).await,
    ] {
        assert_eq!((answer.code(), answer.header("retry-after")), ("LIMIT_EXCEEDED", None));
        assert!(answer.message().contains("memory-bytes"), "{}", answer.message());
    }
}

#[tokio::test]
async fn subscriptions_are_charged_for_their_variables_until_they_end() {
    let street = Street::with(&[SMALL, ["--max-request-ms", "2000"]].concat()).await;
    let mut socket = street.site.visitor().socket().await;

    for _ in 0..8 {
        socket
            .subscribe_with("subscription { notes_changes { itemId } }", json!({"v": vec![0; 20_000]}))
            .await;
    }

    assert_eq!(socket.error_code().await, "UNAVAILABLE");
    street.assert_others_are_served().await;
    drop(socket);
    assert_all_is_given_back(&street).await;
}

#[tokio::test]
async fn stalled_bodies_make_room_for_a_newcomer_however_many_sites_they_are_spread_over() {
    // With so much patience, a refusal can only be an eviction.
    let street =
        Street::with(&[SMALL, ["--max-stall-ms", "170000"], ["--max-request-ms", "170000"]].concat()).await;
    let mut stalled = Vec::new();
    for (site, kilobytes) in (0..).zip([800, 200, 50, 10].into_iter().flat_map(|size| [size; 12])) {
        let visitor = street.app.site_named(&format!("flood{site}")).visitor();
        let headers = format!("expect: 100-continue\r\ncontent-length: {kilobytes}000");
        stalled.push(Upload::begin(&visitor, &headers).await);
    }
    eventually("the budget has been full", async || street.budget("refusals_total", "memory").await > 0.0)
        .await;

    street.assert_others_are_served().await;

    let (cut_off, ..) = select_all(stalled.into_iter().map(|upload| Box::pin(upload.response()))).await;
    assert_eq!(cut_off, "HTTP/1.1 100 Continue\r\n\r\n");
    assert!(street.budget("used", "memory").await <= street.budget("size", "memory").await);
}

#[tokio::test]
async fn uploads_that_do_not_fit_together_are_taken_in_turn() {
    let street =
        Street::with(&[SMALL, ["--max-request-ms", "120000"], ["--max-stall-ms", "170000"]].concat()).await;
    let body = json!({"query": "{ __typename }", "variables": {"unused": vec!["x".repeat(100); 10_000]}})
        .to_string();
    let (admin, (start, end)) = (street.site.admin(), body.split_at(100));
    let upload = async |_| {
        let mut upload = Upload::begin(&admin, &format!("content-length: {}", body.len())).await;
        upload.send(start).await;
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        upload.send(end).await;
        upload.response().await
    };

    for response in join_all((0..40).map(upload)).await {
        assert!(response.contains(r#""__typename":"Query""#), "{response}");
    }
}

#[tokio::test]
async fn many_long_queries_at_once_are_all_answered() {
    let street = Street::with(&[SMALL, ["--max-request-ms", "120000"]].concat()).await;
    let (visitor, fields) = (street.site.visitor(), (0..1500).map(|n| format!("f{n}: n")).join(" "));
    let ask = async |n| visitor.query(&format!(r#"{{ q{n}: notes_get(id: "none") {{ {fields} }} }}"#)).await;

    let (answers, ()) = tokio::join!(join_all((0..40).map(ask)), street.assert_others_are_served());

    assert!(answers.iter().all(Answer::is_ok));
    assert_all_is_given_back(&street).await;
}

#[tokio::test]
async fn a_row_that_is_vast_once_parsed_is_refused_and_stores_nothing() {
    let admin = crate::app::TestApp::shared().await.site().await.admin();
    let row = format!(r#"{{"data": [{}[]]}}"#, "[],".repeat(500_000));

    let refused = Answer::to(admin.request(Method::POST, "/collections/rows/import").body(row)).await;

    assert_eq!(refused.code(), "LIMIT_EXCEEDED");
    assert!(refused.message().contains("450000 values"), "{}", refused.message());
    assert_eq!(admin.query("{ collections { name } }").await.data()["collections"], json!([]));
}

#[tokio::test]
async fn a_schema_is_charged_for_as_long_as_it_is_cached() {
    let street = Street::with(&SMALL).await;
    let fields = (0..1000).map(|n| json!({"name": format!("f{n}"), "type": "INT"})).collect_vec();
    let define = |n| format!(r#"c{n}: createCollection(input: {{name: "c{n}", fields: $f}}) {{ name }}"#);
    let define = format!("mutation($f: [FieldInput!]!) {{ {} }}", (0..2).map(define).join(" "));
    let (wide, before) = (street.app.site().await.admin(), street.budget("used", "memory").await);
    wide.query_with(&define, json!({"f": fields})).await.data();

    wide.query("{ c1_list { totalCount } }").await.data();

    assert!(street.budget("used", "memory").await > before + 2e6);
    street.assert_others_are_served().await;
}
