//! A filter means the same wherever it is accepted, and none of it is dropped from a write.

use serde_json::json;

use super::{ask, count, define, found, save, things};
use crate::app::TestApp;

#[tokio::test]
async fn a_write_refuses_an_empty_operand_that_everything_would_match() {
    let admin =
        things(r#"{name: "name", type: STRING}, {name: "tags", type: STRING, list: true}"#, "").await.admin();
    save(&admin, "things", json!([{"_id": "a", "name": "Ann", "tags": ["x"]}, {"_id": "b", "name": ""}]))
        .await;
    let by_variable = "mutation($s: String) { things_removeMany(filter: {name: {contains: $s}}) }";
    assert_eq!(admin.query_with(by_variable, json!({"s": ""})).await.code(), "BAD_INPUT");

    for filter in [
        r#"name: {contains: ""}"#,
        r#"name: {startsWith: ""}"#,
        r#"name: {endsWith: ""}"#,
        r#"_id: {gte: ""}"#,
        r#"_id: {gt: ""}"#,
        r#"_not: {name: {lt: ""}}"#,
        "name: {notIn: []}",
        "tags: {hasAll: []}",
        "_not: {name: {in: []}}",
        "_not: {_or: []}",
        "_not: {_and: [{_not: {_not: {_id: {in: []}}}}]}",
    ] {
        for write in ["things_removeMany(filter: F)", r#"things_remove(id: "a", if: F) { _id }"#] {
            let write = format!("mutation {{ {} }}", write.replace('F', &format!("{{{filter}}}")));
            assert_eq!(admin.query(&write).await.code(), "BAD_INPUT", "{write}");
        }
        assert_eq!(count(&admin, filter).await, 2, "{filter}");
    }
    assert_eq!(ask(&admin, "mutation { things_removeMany(filter: {name: {in: []}}) }").await, 0);
    assert_eq!(ask(&admin, r#"mutation { things_removeMany(filter: {name: {eq: ""}}) }"#).await, 1);
}

#[tokio::test]
async fn one_element_of_a_list_must_meet_all_of_an_objects_comparisons() {
    for index in ["NONE", "SORTED"] {
        let admin =
            things(&format!(r#"{{name: "days", type: DATE, list: true, index: {index}}}"#), "").await.admin();
        let days = json!([{"_id": "around", "days": ["2027-06-01", "2027-08-01"]}, {"_id": "in", "days": ["2027-07-11"]}]);
        save(&admin, "things", days).await;

        assert_eq!(found(&admin, r#"filter: {days: {gte: "2027-07-10", lte: "2027-07-12"}}"#).await, "in");
        let apart = r#"filter: {_and: [{days: {gte: "2027-07-10"}}, {days: {lte: "2027-07-12"}}]}"#;
        assert_eq!(found(&admin, apart).await, "around in");
    }
}

#[tokio::test]
async fn ne_on_a_list_of_references_spares_the_items_that_have_the_id() {
    let admin = TestApp::shared().await.site_with(&define("tags", "", "")).await.admin();
    let tags = r#"{name: "tags", type: REFERENCE, references: "tags", list: true}"#;
    admin.query(&define("things", tags, "")).await.data();
    save(&admin, "tags", json!([{"_id": "keep"}, {"_id": "news"}])).await;
    save(&admin, "things", json!([{"_id": "a", "tags": ["keep", "news"]}, {"_id": "b", "tags": ["news"]}]))
        .await;

    for test in [r#"ne: "keep""#, r#"notIn: ["keep"]"#] {
        assert_eq!(found(&admin, &format!("filter: {{tags: {{_id: {{{test}}}}}}}")).await, "b");
    }
    assert_eq!(
        ask(&admin, r#"mutation { things_removeMany(filter: {tags: {_id: {ne: "keep"}}}) }"#).await,
        1
    );
    assert_eq!(found(&admin, "").await, "a");
}

#[tokio::test]
async fn an_id_matches_after_its_item_is_removed() {
    let admin = TestApp::shared().await.site_with(&define("brands", "", "")).await.admin();
    admin
        .query(&define("things", r#"{name: "brand", type: REFERENCE, references: "brands"}"#, ""))
        .await
        .data();
    save(&admin, "brands", json!([{"_id": "b1"}, {"_id": "b2"}])).await;
    save(&admin, "things", json!([{"_id": "a", "brand": "b1"}, {"_id": "b", "brand": "b2"}, {"_id": "c"}]))
        .await;

    ask(&admin, r#"mutation { brands_remove(id: "b1") { _id } }"#).await;

    for (test, expected) in [(r#"eq: "b1""#, "a"), ("isNull: false", "a b"), ("isNull: true", "c")] {
        assert_eq!(
            found(&admin, &format!("filter: {{brand: {{_id: {{{test}}}}}}}")).await,
            expected,
            "{test}"
        );
    }
}

#[tokio::test]
async fn visible_drops_no_condition_for_an_unset_variable() {
    let admin =
        things(r#"{name: "state", type: STRING}, {name: "n", type: INT}"#, "read: ANYONE").await.admin();
    let hide = r#"mutation($state: String) {
        updateCollection(name: "things", changes: {permissions: {visible: {state: {eq: $state, ne: "draft"}}}}) { name }
    }"#;

    assert_eq!(admin.query(hide).await.code(), "BAD_INPUT");
    admin.query_with(hide, json!({"state": "open"})).await.data();
}

#[tokio::test]
async fn an_unknown_field_is_the_one_error_and_names_what_was_meant() {
    let site =
        TestApp::shared().await.site_with(&define("products", r#"{name: "name", type: STRING}"#, "")).await;
    let misspelt = "query($i: ID!) { product_get(id: $i) { name } }";

    let answer = site.admin().query_with(misspelt, json!({"i": "a"})).await;

    assert_eq!(answer.codes(), ["GRAPHQL_VALIDATION_FAILED"]);
    assert_eq!(
        answer.message(),
        r#"Cannot query field "product_get" on type "Query". Did you mean "products_get"?"#
    );
    assert!(!site.visitor().query(misspelt).await.text.contains("products_get"));
}
