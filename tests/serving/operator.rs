//! The operator's `/graphql` refuses and reports as the site's does.

use reqwest::Method;
use serde_json::json;

use crate::app::{Answer, TestApp, unique};

#[tokio::test]
async fn a_request_that_cannot_run_gets_its_code_and_its_status() {
    let app = TestApp::start_with(&["--max-body-bytes", "2000", "--max-depth", "6"]).await;
    let deep = format!("{{ __schema {{ types {} name {} }} }}", "{ ofType ".repeat(6) + "{", "}".repeat(7));
    for (body, status, code) in [
        (json!({"query": "{ pools {"}), 400, "GRAPHQL_PARSE_FAILED"),
        (json!({"query": "{ nope }"}), 400, "GRAPHQL_VALIDATION_FAILED"),
        (json!({"query": "query($id: ID!) { site(id: $id) { id } }"}), 400, "BAD_INPUT"),
        (json!({"query": deep}), 400, "LIMIT_EXCEEDED"),
        (json!({"query": " ".repeat(2000)}), 413, "LIMIT_EXCEEDED"),
        (json!({"variables": {}}), 400, "BAD_INPUT"),
        (json!([{"query": "{ __typename }"}]), 400, "BAD_INPUT"),
        (json!({"query": "{ sites(first: -1) { totalCount } }"}), 200, "BAD_INPUT"),
    ] {
        let request = app.operator().request(Method::POST, "/graphql").json(&body);

        let answer = Answer::to(request.header("accept", "application/graphql-response+json")).await;

        assert_eq!((answer.status, answer.code()), (status, code), "{body}");
    }
    let by_get = app.operator().request(Method::GET, "/graphql");
    assert_eq!(
        Answer::to(by_get.query(&[("query", r#"mutation { removeSite(id: "a") }"#)])).await.status,
        405
    );
}

#[tokio::test]
async fn each_mutation_runs_once_and_none_after_one_has_failed() {
    let (operator, [first, last]) = (TestApp::shared().await.operator(), ["first", "last"].map(unique));
    let mutation = "mutation Make($first: ID!, $last: ID!) {
        a: createSite(input: {id: $first}) { id }
        a: createSite(input: {id: $first}) { timeZone }
        b: createSite(input: {id: $first}) { id }
        c: createSite(input: {id: $last}) { id }
    }";

    let answer = operator.query_with(mutation, json!({"first": first, "last": last})).await;

    assert_eq!(answer.body["data"], json!({"a": {"id": first, "timeZone": "UTC"}, "b": null, "c": null}));
    assert_eq!(answer.codes(), ["ALREADY_EXISTS", "ABORTED"]);
    let failed = &answer.body["errors"][0];
    assert_eq!([&failed["path"], &failed["locations"]], [&json!(["b"]), &json!([{"line": 4, "column": 9}])]);
    let found = operator.query_with("query($id: ID!) { site(id: $id) { id } }", json!({"id": last})).await;
    assert_eq!(found.data(), json!({"site": null}));
}

#[tokio::test]
async fn a_bad_argument_does_not_hide_the_mutations_before_it() {
    let (operator, id) = (TestApp::shared().await.operator(), unique("site"));
    let mutation = "mutation($id: ID!) {
        a: createSite(input: {id: $id}) { id }
        b: updateSite(id: $id, limits: {items: -1}) { id }
        c: removeSite(id: $id)
    }";

    let answer = operator.query_with(mutation, json!({"id": id})).await;

    assert_eq!(answer.body["data"], json!({"a": {"id": id}, "b": null, "c": null}));
    assert_eq!(answer.codes(), ["BAD_INPUT", "ABORTED"]);
}

#[tokio::test]
async fn a_get_runs_the_operation_that_it_names_with_its_defaults() {
    let query = "query A { a: __typename } query B($no: Boolean = true) { b: __typename c: __typename @skip(if: $no) }";
    let request = TestApp::shared().await.operator().request(Method::GET, "/graphql");

    let answer =
        Answer::to(request.query(&[("query", query), ("operationName", "B"), ("variables", "")])).await;

    assert_eq!(answer.data(), json!({"b": "Query"}));
}
