//! GraphQL itself: what the specification demands, and the requests that could crash or hang a server.

use serde_json::{Value, json};

use crate::app::{Caller, TestApp};

const COUNTERS: &str = r#"mutation {
    createCollection(input: {name: "c", fields: [{name: "n", type: INT}, {name: "j", type: JSON}]}) { name } }"#;

async fn admin() -> Caller {
    let admin = TestApp::shared().await.site_with(COUNTERS).await.admin();
    admin.insert("c", json!({"_id": "1", "n": 0})).await;
    admin
}

fn fragments(count: usize, body: impl Fn(usize) -> String) -> String {
    let each = (0..count).map(|at| format!("fragment F{at} on Query{{{}}}", body(at + 1)));
    format!("{} fragment F{count} on Query {{ __typename }}", String::from_iter(each))
}

#[tokio::test]
async fn a_request_that_would_take_the_stack_the_time_or_the_memory_is_refused() {
    let admin = admin().await;
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + &close.repeat(depth);
    let aliases =
        |count: usize, field: &str| String::from_iter((0..count).map(|at| format!("a{at}:{field} ")));
    let deep = (0..40).fold(json!({}), |inner, _| json!({"_not": inner}));
    let cycle = "fields { type { ofType { ".repeat(8) + "name" + &"}}}".repeat(8);

    for (query, variables) in [
        (nested("{a", "}", 2000), Value::Null),
        (format!("{{ c_list(filter: {}) {{ totalCount }} }}", nested("[", "]", 2000)), Value::Null),
        (format!("query($a: {}Int{}) {{ __typename }}", "[".repeat(2000), "]".repeat(2000)), Value::Null),
        (format!("{{ ...F0 }} {}", fragments(10_000, |next| format!("...F{next}"))), Value::Null),
        (format!("{{ ...F0 }} {}", fragments(2000, |next| format!("...F{next}"))), Value::Null),
        (format!("{{ ...F0 }} {}", fragments(25, |next| format!("...F{next} ...F{next}"))), Value::Null),
        (format!("{{ __schema {{ types {{ {cycle} }} }} }}"), Value::Null),
        (format!("{{ {} }}", aliases(1000, "__schema{types{fields{name description}}}")), Value::Null),
        ("query($f: C_Filter) { c_list(filter: $f) { totalCount } }".into(), json!({"f": deep})),
        (
            format!("query($i: ID!) {{ {} }}", aliases(2000, "c_get(id:$i){n}")),
            json!({"i": "x".repeat(1 << 20)}),
        ),
    ] {
        assert_eq!(admin.query_with(&query, variables).await.code(), "LIMIT_EXCEEDED", "{query:.80}");
    }
    assert_eq!(admin.query("{ __typename }").await.data(), json!({"__typename": "Query"}));
}

#[tokio::test]
async fn an_invalid_document_does_not_run() {
    let admin = admin().await;

    assert_eq!(admin.query("{ site {").await.code(), "GRAPHQL_PARSE_FAILED");
    for query in [
        "query($a: [Nope] = [1]) { __typename }",
        "{ c_list(filter: 5) { totalCount } }",
        "query($a: Int) { c_list(filter: {n: {eq: $a}, nope: 1}) { totalCount } }",
        "query($a: String) { c_list(first: $a) { totalCount } }",
        "query($a: String) { c_list(filter: {n: {eq: $a}}) { totalCount } }",
        "query($a: Int) { c_list(filter: {n: {in: [$a]}}) { totalCount } }",
        "{ c_list(filter: {j: {eq: $undeclared}}) { totalCount } }",
        "{ c_list(filter: {n: {eq: 1, eq: 2}}) { totalCount } }",
        "{ a: site { id } ... on Query { a: collections { name } } }",
        "subscription { a: c_changes { kind } b: c_changes { kind } }",
        "{ __typename @nope { ...Nope } }",
        "{ ...A } fragment A on Query { ...A }",
        "query A { __typename } query B { __typename }",
        "type T { a: Int }",
    ] {
        let answer = admin.query(query).await;
        assert_eq!(answer.code(), "GRAPHQL_VALIDATION_FAILED", "{query}: {answer:?}");
        assert_eq!(answer.body.get("data"), None, "{query}");
    }
}

#[tokio::test]
async fn a_bad_variable_is_named_down_to_its_fault() {
    let admin = admin().await;
    let insert = "mutation($items: [C_Input!]!) { c_insertMany(items: $items) { applied } }";

    for (variables, named) in [
        (json!({}), "$items"),
        (json!({"items": null}), "$items"),
        (json!({"items": [{}, {"n": "1"}]}), "$items[1].n"),
        (json!({"items": [{"n": 1.5}]}), "$items[0].n"),
        (json!({"items": [{"n": 2147483648_i64}]}), "$items[0].n"),
        (json!({"items": [{"m": 1}]}), "\"m\""),
    ] {
        let answer = admin.query_with(insert, variables).await;
        assert!(answer.code() == "BAD_INPUT" && answer.message().contains(named), "{answer:?}");
    }
    assert_eq!(admin.query("{ c_list { totalCount } }").await.data()["c_list"]["totalCount"], 1);
}

#[tokio::test]
async fn repeats_merge_and_defaults_apply() {
    let admin = admin().await;
    let increment = "c_update(id: 1, increment: {n: 1})";

    for (query, expected) in [
        (
            &*format!("mutation {{ {increment} {{ n }} {increment} {{ __typename }} }}"),
            json!({"c_update": {"n": 1, "__typename": "C_Item"}}),
        ),
        (
            "query($x: Boolean = true) { a: __typename @skip(if: $x) ... @include(if: $x) { b: __typename } }",
            json!({"b": "Query"}),
        ),
        (
            r#"mutation { recordEvents(events: {metric: "m", segments: {s: "x"}}) { recorded } }"#,
            json!({"recordEvents": {"recorded": 1}}),
        ),
        (
            r#"query($n: Int) { metric(name: "m") { breakdown(segment: "s", first: $n) {
                rows { ... on Measures { count ... on Bucket { label } } } } } }"#,
            json!({"metric": {"breakdown": {"rows": [{"count": 1}]}}}),
        ),
    ] {
        assert_eq!(admin.query(query).await.data(), expected, "{query}");
    }
}

#[tokio::test]
async fn a_failed_field_is_null_beside_those_that_worked() {
    let query = "{ site { role }\n  bad: c_list(first: -1) { totalCount } metric(name: \"m\", from: \"soon\") { name } }";

    let answer = admin().await.query(query).await;

    assert_eq!(answer.body["data"], json!({"site": {"role": "ADMIN"}, "bad": null, "metric": null}));
    assert_eq!(answer.codes(), ["BAD_INPUT", "BAD_INPUT"]);
    let error = &answer.body["errors"][0];
    assert_eq!((&error["path"], &error["locations"]), (&json!(["bad"]), &json!([{"line": 2, "column": 3}])));
}

#[tokio::test]
async fn a_subscription_may_lie_in_a_fragment() {
    let admin = admin().await;
    let mut socket = admin.socket().await;
    socket.subscribe("subscription { ...F } fragment F on Subscription { c_changes { itemId } }").await;
    socket.settle().await;

    admin.insert("c", json!({"_id": "2"})).await;

    assert_eq!(socket.data().await, json!({"c_changes": {"itemId": "2"}}));
}
