//! What others than admins may learn of, and refer to.

use serde_json::json;

use super::{ask, count, define, found, things};
use crate::app::{Site, TestApp};

/// Orders that only their owners read, and `things` that are their lines.
async fn orders() -> Site {
    let site = TestApp::shared()
        .await
        .site_with(&define("orders", r#"{name: "n", type: INT}"#, "read: OWNER, insert: MEMBER"))
        .await;
    let fields = r#"{name: "order", type: REFERENCE, references: "orders", reverse: "lines"}, {name: "n", type: INT},
        {name: "others", type: REFERENCE, references: "orders", list: true}"#;
    site.admin()
        .query(&define("things", fields, "read: MEMBER, insert: MEMBER, update: MEMBER"))
        .await
        .data();
    site.admin().insert("orders", json!({"_id": "hers", "_owner": "ann"})).await;
    site.admin().insert("orders", json!({"_id": "his", "_owner": "bob"})).await;
    site
}

#[tokio::test]
async fn a_member_cannot_refer_to_an_item_that_he_cannot_read() {
    let site = orders().await;
    let bob = site.member("bob");
    let line = bob.insert("things", json!({"order": "his"})).await;

    for write in [
        r#"things_insert(item: {order: "hers"}) { _id }"#,
        r#"things_insert(item: {order: "nobody's"}) { _id }"#,
        r#"things_insert(item: {others: ["his", "hers"]}) { _id }"#,
        r#"things_update(id: "LINE", set: {order: "hers"}) { _id }"#,
        r#"things_update(id: "LINE", append: {others: "hers"}) { _id }"#,
        r#"things_updateMany(all: true, set: {order: "hers"})"#,
    ] {
        for mutation in ["mutation", "mutation @atomic"] {
            let answer = bob.query(&format!("{mutation} {{ {} }}", write.replace("LINE", &line))).await;
            assert_eq!(answer.codes(), ["NOT_FOUND"], "{write}");
        }
    }
    let many = r#"mutation { things_insertMany(items: [{order: "his"}, {order: "hers"}]) { applied rejected { index code } } }"#;
    assert_eq!(ask(&bob, many).await, json!({"applied": 1, "rejected": [{"index": 1, "code": "NOT_FOUND"}]}));
    let hers = ask(&site.member("ann"), r#"{ orders_get(id: "hers") { lines { totalCount } } }"#).await;
    assert_eq!(hers["lines"]["totalCount"], 0);
}

#[tokio::test]
async fn a_reference_that_stays_as_it_was_is_not_checked() {
    let site = orders().await;
    site.admin().insert("things", json!({"_id": "line", "order": "hers", "others": ["gone"]})).await;
    let keep = r#"mutation { things_update(id: "line", set: {order: "hers", others: ["gone", "his"], n: 2}) { n } }"#;

    assert_eq!(ask(&site.member("bob"), keep).await["n"], 2);
}

#[tokio::test]
async fn a_filter_tells_nothing_of_the_id_of_a_hidden_item() {
    let site = orders().await;
    site.admin().insert("things", json!({"_id": "a", "order": "hers"})).await;
    site.admin().insert("things", json!({"_id": "b", "order": "his"})).await;

    for (test, expected) in [(r#"eq: "hers""#, ""), (r#"gte: "h""#, "b"), (r#"ne: "hers""#, "a b")] {
        let filter = format!("filter: {{order: {{_id: {{{test}}}}}}}");
        assert_eq!(found(&site.member("bob"), &filter).await, expected, "{test}");
    }
}

#[tokio::test]
async fn a_visitor_finds_no_trace_of_a_collection_for_admins() {
    let site = TestApp::shared().await.site_with(&define("informants", "", "")).await;
    let fields =
        r#"{name: "title", type: STRING}, {name: "source", type: REFERENCE, references: "informants"}"#;
    site.admin().query(&define("posts", fields, "read: ANYONE, insert: ANYONE")).await.data();

    let definition =
        site.visitor().query(r#"{ collection(name: "posts") { fields { name references } } }"#).await;
    let refusal = site.visitor().query(r#"mutation { posts_insert(item: {source: "x"}) { _id } }"#).await;

    assert_eq!(definition.data()["collection"]["fields"], json!([{"name": "title", "references": null}]));
    for text in [site.visitor().get("/schema.graphql").await.text, refusal.text] {
        assert!(!text.to_lowercase().contains("informants"), "{text}");
    }
}

#[tokio::test]
async fn the_size_limit_tells_nothing_of_a_private_values_length() {
    let fields = r#"{name: "text", type: STRING}, {name: "secret", type: STRING, private: true}"#;
    let site = things(fields, "read: ANYONE, update: ANYONE").await;
    site.admin().insert("things", json!({"_id": "short", "secret": "x"})).await;
    let insert =
        r#"mutation($secret: String) { things_insert(item: {_id: "long", secret: $secret}) { _id } }"#;
    site.admin().query_with(insert, json!({"secret": "x".repeat(300_000)})).await.data();
    let grow = "mutation($id: ID!, $text: String) { things_update(id: $id, set: {text: $text}) { _id } }";

    for (length, codes) in [(400_000, &[][..]), (600_000, &["LIMIT_EXCEEDED"])] {
        for id in ["short", "long"] {
            let answer = site.visitor().query_with(grow, json!({"id": id, "text": "x".repeat(length)})).await;
            assert_eq!(answer.codes(), codes, "{id}, {length}");
        }
    }
}

#[tokio::test]
async fn a_write_does_not_drop_an_exclusion_by_a_hidden_id() {
    let site = orders().await;
    site.admin().insert("things", json!({"_id": "t", "order": "hers"})).await;
    let except = |id: &str| {
        format!(
            r#"mutation {{ things_updateMany(filter: {{order: {{_id: {{ne: "{id}"}}}}}}, set: {{n: 1}}) }}"#
        )
    };

    assert_eq!(site.member("bob").query(&except("hers")).await.code(), "NOT_FOUND");
    let one = r#"mutation { things_update(id: "t", if: {order: {_id: {ne: "hers"}}}, set: {n: 1}) { _id } }"#;
    assert_eq!(site.member("bob").query(one).await.code(), "NOT_FOUND");
    assert_eq!(count(&site.admin(), "n: {eq: 1}").await, 0);
    assert_eq!(ask(&site.member("bob"), &except("his")).await, 1);
}
