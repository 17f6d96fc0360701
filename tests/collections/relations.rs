//! Filters through references, from whichever side is narrower.

use serde_json::json;

use super::{ask, define, fill, found, save, things};
use crate::app::TestApp;

const FIELDS: &str = r#"{name: "n", type: INT} {name: "parent", type: REFERENCE, references: "things", reverse: "children"}
    {name: "likes", type: REFERENCE, references: "things", reverse: "fans", list: true}"#;

#[tokio::test]
async fn a_reverse_filter_sees_only_what_the_caller_may_read() {
    let site = things(FIELDS, "read: ANYONE, visible: {n: {ne: -1}}").await;
    let items = [
        json!({"_id": "a"}),
        json!({"_id": "b"}),
        json!({"_id": "c", "parent": "a", "n": 1}),
        json!({"_id": "d", "parent": "b", "n": -1}),
    ];
    save(&site.admin(), "things", items).await;
    let any_child = "children: {_id: {isNull: false}}";

    assert_eq!(found(&site.admin(), &format!("filter: {{{any_child}}}")).await, "a b");
    assert_eq!(found(&site.visitor(), &format!("filter: {{{any_child}}}")).await, "a");
    assert_eq!(found(&site.visitor(), &format!("filter: {{_not: {{{any_child}}}}}")).await, "b c");
}

#[tokio::test]
async fn one_narrow_side_is_enough() {
    let app = TestApp::start_with(&["--max-reference-matches", "20"]).await;
    let admin = app.site_with(&define("things", FIELDS, "")).await.admin();
    let id = |n: usize| format!("{:05}", n % 100);
    fill(&admin, "things", 100, |n| json!({"n": n, "parent": id(n + 1), "likes": [id(n + 1), id(n + 50)]}))
        .await;
    let wide = "{n: {gte: 50}}";
    let cases = [
        (format!("parent: {wide}"), "00049 00050"),
        (format!("_not: {{parent: {wide}}}"), "00048"),
        (format!("children: {wide}"), ""),
        (format!("_not: {{children: {wide}}}"), "00048 00049 00050"),
        ("_not: {likes: {n: {lt: 50}}}".to_owned(), "00049"),
        (format!("fans: {{parent: {wide}}}"), "00048 00050"),
    ];
    for (filter, expected) in cases {
        assert_eq!(
            found(&admin, &format!("filter: {{n: {{gte: 48, lte: 50}}, {filter}}}")).await,
            expected,
            "{filter}"
        );
    }
    let by_another = format!("filter: {{likes: {wide}, parent: {{n: {{eq: 7}}}}}}");
    assert_eq!(found(&admin, &by_another).await, "00006");
    admin.insert("things", json!({"_id": "fan", "n": 99, "likes": Vec::from_iter((0..40).map(id))})).await;
    assert_eq!(found(&admin, r#"filter: {_id: {eq: "00001"}, fans: {n: {gte: 60}}}"#).await, "00001");
    let under = format!(
        r#"{{ things_get(id: "00060") {{ children(filter: {{parent: {wide}}}) {{ totalCount }} }} }}"#
    );
    assert_eq!(ask(&admin, &under).await["children"]["totalCount"], 1);
    ask(&admin, &format!(r#"mutation {{ things_remove(id: "00060", if: {{parent: {wide}}}) {{ _id }} }}"#))
        .await;
    let both_wide =
        admin.query(&format!("{{ things_list(filter: {{parent: {wide}}}) {{ totalCount }} }}")).await;
    assert_eq!(both_wide.code(), "LIMIT_EXCEEDED");
}
