//! Changing a field's type.

use serde_json::json;

use super::items;
use crate::app::{Site, TestApp};
use crate::collections::history::{moment, restore};
use crate::collections::{alter, ask, define, fill, save, things};

#[tokio::test]
async fn a_value_converts_exactly_or_nothing_changes() {
    for (from, value, to, expected) in [
        ("STRING", json!("1,234.50"), "DECIMAL", Some(json!("1234.5"))),
        ("STRING", json!(""), "INT", Some(json!(null))),
        ("STRING", json!("yes"), "BOOLEAN", Some(json!(true))),
        ("STRING", json!("15 March 2026"), "DATE", Some(json!("2026-03-15"))),
        ("STRING", json!(r#"{"a": 1}"#), "JSON", Some(json!({"a": 1}))),
        ("DATE", json!("2026-03-15"), "DATETIME", Some(json!("2026-03-15T00:00:00.000Z"))),
        ("FLOAT", json!(0.1), "DECIMAL", Some(json!("0.1"))),
        ("INT", json!(7), "BIGINT", Some(json!("7"))),
        ("JSON", json!("text"), "STRING", Some(json!("text"))),
        ("STRING", json!("03/04/2026"), "DATE", None),
        ("STRING", json!("1,234"), "DECIMAL", None),
        ("STRING", json!("1.000"), "INT", None),
        ("STRING", json!("007"), "INT", None),
        ("STRING", json!("2026-03-15T10:00:05.123456Z"), "DATETIME", None),
        ("DECIMAL", json!("1.234"), "FLOAT", Some(json!(1.234))),
        ("DECIMAL", json!("2.5"), "INT", None),
        ("BIGINT", json!("9007199254740993"), "FLOAT", None),
        ("DATETIME", json!("2026-03-15T10:00:00.000Z"), "DATE", None),
    ] {
        let admin = things(&format!(r#"{{name: "x", type: {from}}}"#), "").await.admin();
        save(&admin, "things", json!([{"_id": "it", "x": value}])).await;

        let answer = alter(&admin, &format!(r#"changeFields: {{name: "x", type: {to}}}"#)).await;

        assert_eq!(answer.is_ok(), expected.is_some(), "{value} to {to}: {}", answer.text);
        assert!(answer.is_ok() || answer.message().contains(r#"item "it""#), "{}", answer.text);
        assert_eq!(
            items(&admin, "things", "x _revision").await,
            json!([{"x": expected.unwrap_or(value), "_revision": 1}])
        );
    }
}

#[tokio::test]
async fn keys_grants_references_and_history_follow_a_conversion() {
    let grant = r#"grants: {to: ANYONE, can: READ, where: {n: {isNull: false}}}"#;
    let site =
        things(r#"{name: "n", type: STRING, index: UNIQUE} {name: "next", type: STRING}"#, grant).await;
    let admin = site.admin();
    save(&admin, "things", json!([{"_id": "a", "n": "10", "next": "b"}, {"_id": "b", "n": "8"}])).await;
    let before = moment().await;
    ask(&admin, r#"mutation { things_update(id: "b", set: {n: "9"}) { n } }"#).await;

    let changes =
        r#"{name: "n", type: INT} {name: "next", type: REFERENCE, references: "things", reverse: "earlier"}"#;
    alter(&admin, &format!("changeFields: [{changes}]")).await.data();

    let sorted =
        ask(&admin, "{ things_list(orderBy: {n: ASC}) { nodes { n earlier { totalCount } } } }").await;
    assert_eq!(
        sorted["nodes"],
        json!([{"n": 9, "earlier": {"totalCount": 1}}, {"n": 10, "earlier": {"totalCount": 0}}])
    );
    assert_eq!(admin.query("mutation { things_insert(item: {n: 9}) { n } }").await.code(), "ALREADY_EXISTS");
    restore(&admin, "things", before, "").await.data();
    admin.insert("things", json!({})).await;
    assert_eq!(items(&site.visitor(), "things", "n").await, json!([{"n": 10}, {"n": 8}]));
}

#[tokio::test]
async fn no_write_is_lost_while_two_servers_pass_through_conversions() {
    let app = TestApp::start().await;
    let site = app.site_with(&define("things", r#"{name: "n", type: INT}"#, "")).await;
    let (sites, is_done) = ([site.clone(), site.on(&app.another().await)], std::cell::Cell::new(false));
    fill(&site.admin(), "things", 1200, |_| json!({"n": 0})).await;
    let add = async |site: &Site| {
        let mut added = 0;
        while !is_done.get() {
            // Both types take a number.
            let answer = site
                .admin()
                .query(r#"mutation { things_update(id: "00600", increment: {n: 1}) { n } }"#)
                .await;
            let n = answer.data()["things_update"]["n"].to_string();
            added += 1;
            assert!(n.trim_matches('"').parse::<i32>().unwrap() >= added);
        }
        added
    };
    let convert = async {
        for kind in ["DECIMAL", "BIGINT", "INT"] {
            alter(&site.admin(), &format!(r#"changeFields: {{name: "n", type: {kind}}}"#)).await.data();
        }
        is_done.set(true);
    };

    let (first, second, ()) = tokio::join!(add(&sites[0]), add(&sites[1]), convert);

    app.at_rest().await;
    assert_eq!(items(&site.admin(), "things", "n").await[600]["n"], first + second);
}
