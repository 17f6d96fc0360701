//! The limits on a query's text and on what a site defines. Those on bodies and time are in `capacity`.

use itertools::Itertools;
use serde_json::json;

use super::NOTES;
use crate::app::{Answer, TestApp};

#[track_caller]
fn assert_past(limit: &str, answer: &Answer) {
    assert_eq!(answer.code(), "LIMIT_EXCEEDED", "{limit}: {}", answer.message());
    assert!(answer.message().contains(limit), "{limit}: {}", answer.message());
}

#[tokio::test]
async fn a_query_may_be_as_long_as_its_limit_and_no_longer() {
    let visitor = TestApp::shared().await.site().await.visitor();
    let padded = |bytes: usize| format!("{{__typename}}{}", " ".repeat(bytes - 12));

    assert!(visitor.query(&padded(102_400)).await.is_ok());
    assert_past("102400", &visitor.query(&padded(102_401)).await);
}

#[tokio::test]
async fn a_definition_past_a_limit_is_refused_with_that_limit_and_not_stored() {
    let admin = TestApp::shared().await.site().await.admin();
    let fields = |count, index| {
        let fields = (0..count).map(|n| json!({"name": format!("f{n}"), "type": "INT", "index": index}));
        json!({"name": "wide", "fields": fields.collect_vec()})
    };
    let segments = (0..51).map(|n| format!("s{n}")).collect_vec();
    let create = "mutation($input: CollectionInput!) { createCollection(input: $input) { name } }";
    let define = "mutation($input: MetricInput!) { defineMetric(input: $input) { name } }";

    for (limit, mutation, input) in [
        ("1000", create, fields(1001, "NONE")),
        ("2", create, fields(3, "UNIQUE")),
        ("50", define, json!({"name": "m", "segments": segments})),
        ("2000", define, json!({"name": "m".repeat(2001)})),
    ] {
        assert_past(limit, &admin.query_with(mutation, json!({"input": input})).await);
    }

    let defined = admin.query("{ collections { name } metrics { name } }").await;
    assert_eq!(defined.data(), json!({"collections": [], "metrics": []}));
}

#[tokio::test]
async fn a_site_has_only_so_many_collections_and_metrics_and_a_decimal_so_many_digits() {
    let app = TestApp::start_with(&["--max-collections=1", "--max-metrics=1"]).await;
    let definitions = r#"mutation {
        createCollection(input: {name: "goods", fields: [{name: "price", type: DECIMAL}]}) { name }
        defineMetric(input: {name: "views"}) { name }
    }"#;
    let admin = app.site_with(definitions).await.admin();

    for (limit, query) in [
        ("1", NOTES),
        ("1", r#"mutation { defineMetric(input: {name: "more"}) { name } }"#),
        ("28", r#"mutation { goods_insert(item: {price: "1234567890.1234567890123456789"}) { _id } }"#),
    ] {
        assert_past(limit, &admin.query(query).await);
    }
}
