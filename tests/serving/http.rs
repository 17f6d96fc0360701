//! GraphQL over HTTP, beyond what the `graphql-http` audits in `clients/` cover.

use std::io::Read;

use reqwest::Method;
use serde_json::{Value, json};

use super::{NOTES, WHO};
use crate::app::{Answer, Caller, TestApp};

async fn get(caller: &Caller, parameters: &[(&str, &str)]) -> Answer {
    Answer::to(caller.request(Method::GET, "/graphql").query(parameters)).await
}

async fn post(caller: &Caller, body: impl Into<reqwest::Body>) -> Answer {
    Answer::to(caller.request(Method::POST, "/graphql").header("content-type", "application/json").body(body))
        .await
}

#[tokio::test]
async fn get_runs_queries_that_no_cache_may_keep_and_never_a_mutation() {
    let admin = TestApp::shared().await.site_with(NOTES).await.admin();
    admin.insert("notes", json!({"_id": "é&1", "text": "a+b"})).await;
    let read = "query($id: ID!) { notes_get(id: $id) { text } }";

    let refused = get(&admin, &[("query", r#"mutation { notes_remove(id: "é&1") { _id } }"#)]).await;
    let answer = get(&admin, &[("query", read), ("variables", r#"{"id": "é&1"}"#)]).await;

    assert_eq!((refused.status, refused.header("allow")), (405, Some("POST")));
    assert_eq!(answer.data(), json!({"notes_get": {"text": "a+b"}}));
    assert_eq!(answer.header("cache-control"), Some("no-store"));
}

#[tokio::test]
async fn a_malformed_request_gets_400_and_its_fault() {
    let visitor = TestApp::shared().await.site().await.visitor();
    let deep = format!(r#"{{"query": "{{ __typename }}", "variables": {{"a": {}"#, "[".repeat(100_000));
    let cases: [(&[u8], _); 6] = [
        (b"", "EOF"),
        (b"{}", "no `query`"),
        (br#"[{"query": "{ __typename }"}]"#, "not a GraphQL request"),
        (b"{\"query\": \"\xff\"}", "not a GraphQL request"),
        (br#"{"query": "{ __typename }", "variables": "{}"}"#, "`variables`"),
        (deep.as_bytes(), "recursion limit"),
    ];
    for (body, fault) in cases {
        let answer = post(&visitor, body.to_vec()).await;

        assert_eq!((answer.status, answer.code()), (400, "BAD_INPUT"), "{fault}");
        assert!(answer.message().contains(fault), "{fault}: {}", answer.message());
    }
    assert!(post(&visitor, "\u{feff}{\"query\": \"{ __typename }\"}").await.is_ok());
    assert_eq!(Answer::to(visitor.request(Method::PUT, "/graphql")).await.status, 405);
}

#[tokio::test]
async fn a_refusal_has_an_error_status_only_for_a_client_that_prefers_the_newer_media_type() {
    let nowhere = TestApp::shared().await.site_named("nowhere").visitor();
    for (accept, status, media_type) in [
        ("*/*", 200, "application/json"),
        (
            "application/graphql-response+json, application/json;q=0.9",
            404,
            "application/graphql-response+json",
        ),
        ("application/graphql-response+json;q=0.5, application/json", 200, "application/json"),
    ] {
        let request = nowhere.request(Method::POST, "/graphql").header("accept", accept);
        let answer = Answer::to(request.json(&json!({"query": WHO}))).await;

        assert_eq!((answer.status, answer.code()), (status, "SITE_NOT_FOUND"));
        assert_eq!(answer.header("content-type"), Some(&*format!("{media_type}; charset=utf-8")));
    }
}

#[tokio::test]
async fn a_site_over_its_rate_gets_429_and_when_to_return() {
    let site = TestApp::shared().await.site_from(json!({"limits": {"requestsPerSecond": 1}})).await;

    let visitor = site.visitor();
    let answers = futures::future::join_all((0..30).map(|_| visitor.query(WHO))).await;

    let refused = answers.iter().find(|answer| !answer.is_ok()).unwrap();
    assert_eq!(
        (refused.status, refused.code(), refused.header("retry-after")),
        (429, "RATE_LIMITED", Some("1"))
    );
}

#[tokio::test]
async fn a_persisted_query_is_known_by_its_hash_to_its_own_site_alone() {
    let app = TestApp::shared().await;
    let (gallery, marina) = (app.site().await.visitor(), app.site().await.visitor());
    // The example of Apollo's documentation.
    let hash = "ecf4edb46db40b5132295c0291d62fb65d6759a9eedfa4d5d612dd5ec54a6b38";
    let extensions = json!({"persistedQuery": {"version": 1, "sha256Hash": hash}}).to_string();
    let by_hash = [("extensions", &*extensions)];

    assert_eq!(get(&gallery, &[by_hash[0], ("query", WHO)]).await.code(), "BAD_INPUT");
    assert_eq!(get(&gallery, &by_hash).await.message(), "PersistedQueryNotFound");
    get(&gallery, &[by_hash[0], ("query", "{__typename}")]).await.data();

    assert_eq!(get(&gallery, &by_hash).await.data(), json!({"__typename": "Query"}));
    assert_eq!(get(&marina, &by_hash).await.code(), "PERSISTED_QUERY_NOT_FOUND");
}

#[tokio::test]
async fn only_a_long_answer_is_compressed_and_only_on_request() {
    let admin = TestApp::shared().await.site_with(NOTES).await.admin();
    let texts = ["brief".to_owned(), "long ".repeat(1_000), "longer ".repeat(50_000)];
    for (text, accepted, compressed) in [
        (0, "gzip", false),
        (1, "br, gzip", true),
        (2, "gzip", true),
        (1, "identity", false),
        (1, "gzip;q=0", false),
    ] {
        let id = admin.insert("notes", json!({"text": "to come"})).await;
        let save = "mutation($id: ID!, $text: String) { notes_update(id: $id, set: {text: $text}) { text } }";
        let body = json!({"query": save, "variables": {"id": id, "text": texts[text]}});
        let request = admin.request(Method::POST, "/graphql").header("accept-encoding", accepted).json(&body);
        let response = request.send().await.unwrap();

        assert_eq!(response.headers().contains_key("content-encoding"), compressed, "{text} {accepted}");
        let bytes = response.bytes().await.unwrap();
        let json: Box<dyn Read> =
            if compressed { Box::new(flate2::read::GzDecoder::new(&*bytes)) } else { Box::new(&*bytes) };
        assert_eq!(
            serde_json::from_reader::<_, Value>(json).unwrap()["data"]["notes_update"]["text"],
            texts[text]
        );
    }
}

#[tokio::test]
async fn the_schema_is_the_one_that_the_token_sees() {
    let site = TestApp::shared().await.site_with(NOTES).await;

    assert!(site.admin().get("/schema.graphql").await.text.contains("notes_list"));
    let visitors = site.visitor().get("/schema.graphql").await.text;
    assert!(visitors.contains("type Query") && !visitors.contains("notes_list"));
    assert_eq!(site.app.nobody().get("/schema.graphql").await.status, 401);
}
