//! Changing a collection while it holds items and takes writes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bson::doc;
use serde_json::json;

use super::{ask, define, found, save, things};
use crate::app::{Answer, Caller, TestApp, eventually};

const FIELDS: &str = r#"{name: "a", type: INT} {name: "b", type: STRING}"#;

fn changing(changes: &str) -> String {
    format!(r#"mutation {{ updateCollection(name: "things", changes: {{{changes}}}) {{ revision }} }}"#)
}

async fn change(admin: &Caller, changes: &str) -> Answer {
    admin.query(&changing(changes)).await
}

#[tokio::test]
async fn a_field_added_on_one_server_works_on_another_at_once() {
    let site = things(FIELDS, "").await;
    let elsewhere = site.on(&site.app.another().await).admin();

    for at in 0..5 {
        found(&elsewhere, "").await;
        change(&site.admin(), &format!(r#"addFields: {{name: "f{at}", type: INT}}"#)).await.data();
        elsewhere.insert("things", json!({format!("f{at}"): at})).await;
    }
}

#[tokio::test]
async fn values_follow_a_rename_and_do_not_outlive_a_removal() {
    let admin = things(FIELDS, "").await.admin();
    admin.insert("things", json!({"_id": "1", "a": 7, "b": "old"})).await;

    change(&admin, r#"changeFields: {name: "a", rename: "z"}, removeFields: "b""#).await.data();
    let added =
        r#"addFields: [{name: "b", type: STRING}, {name: "c", type: INT, required: true, default: 3}]"#;
    change(&admin, added).await.data();

    let item = ask(&admin, "{ things_get(id: 1) { z b c _revision } }").await;
    assert_eq!(item, json!({"z": 7, "b": null, "c": 3, "_revision": 1}));
    assert_eq!(ask(&admin, r#"mutation { removeCollection(name: "things") }"#).await, true);
    admin.query(&define("things", FIELDS, "")).await.data();
    assert_eq!(found(&admin, "").await, "");
}

#[tokio::test]
async fn a_change_that_an_item_would_break_names_it_and_changes_nothing() {
    let site = things(FIELDS, "").await;
    let admin = site.admin();
    save(&admin, "things", json!([{"_id": "one", "a": 1, "b": "x"}, {"_id": "two", "a": 5, "b": "x"}])).await;
    site.sandbox().admin().insert("things", json!({"_id": "sandy"})).await;

    for (breaking, named) in [
        (r#"changeFields: {name: "a", max: "4"}"#, "two"),
        (r#"changeFields: {name: "a", required: true}"#, "sandy"),
        (r#"changeFields: {name: "b", index: UNIQUE}"#, "two"),
        (r#"addFields: {name: "c", type: INT, required: true}"#, "one"),
    ] {
        let answer = change(&admin, &format!(r#"label: "new", {breaking}"#)).await;
        assert!(answer.message().contains(named), "{breaking}: {answer:?}");
    }

    assert_eq!(
        ask(&admin, "{ collections { label revision } }").await,
        json!([{"label": null, "revision": 1}])
    );
    admin.insert("things", json!({"a": 9, "b": "x"})).await;
    let stale =
        r#"mutation { updateCollection(name: "things", changes: {label: "x"}, ifRevision: 7) { name } }"#;
    assert_eq!(admin.query(stale).await.code(), "CONFLICT");
}

#[tokio::test]
async fn a_bad_definition_is_refused_with_its_cause() {
    let admin = things(FIELDS, "").await.admin();
    let sorted =
        String::from_iter((0..5).map(|at| format!(r#"{{name: "f{at}", type: INT, index: SORTED}}"#)));

    for (name, fields, code, named) in [
        ("THINGS", "", "ALREADY_EXISTS", "things"),
        ("a b", "", "BAD_INPUT", "a b"),
        ("x", r#"{name: "id", type: INT}"#, "BAD_INPUT", "id"),
        ("x", r#"{name: "_id", type: INT}"#, "BAD_INPUT", "_id"),
        ("x", r#"{name: "f", type: INT, default: "one"}"#, "BAD_INPUT", "default"),
        ("x", r#"{name: "f", type: JSON, index: SORTED}"#, "BAD_INPUT", "JSON"),
        ("x", r#"{name: "f", type: REFERENCE, references: "nothing"}"#, "BAD_INPUT", "nothing"),
        (
            "x",
            r#"{name: "f", type: REFERENCE, references: "things", reverse: "a"}"#,
            "ALREADY_EXISTS",
            "two fields",
        ),
        ("x", &sorted, "LIMIT_EXCEEDED", "4 SORTED"),
    ] {
        let answer = admin.query(&define(name, fields, "")).await;
        assert!(answer.code() == code && answer.message().contains(named), "{name} {fields}: {answer:?}");
    }
    assert_eq!(ask(&admin, "{ collections { name } }").await, json!([{"name": "things"}]));
}

#[tokio::test]
async fn an_index_built_under_writes_holds_every_item() {
    let site = things(FIELDS, "").await;
    let (admin, writer) = (site.admin(), site.on(&site.app.another().await).admin());
    save(&admin, "things", Vec::from_iter((0..900).map(|at| json!({"_id": at, "a": 0})))).await;
    let is_built = AtomicBool::new(false);

    let build = async {
        for index in ["SORTED", "NONE", "SORTED"] {
            change(&admin, &format!(r#"changeFields: {{name: "a", index: {index}}}"#)).await.data();
        }
        is_built.store(true, Relaxed);
    };
    let write = async {
        let mut rounds = 0;
        while !is_built.load(Relaxed) && rounds < 900 {
            writer.insert("things", json!({"a": 2})).await;
            ask(&writer, &format!("mutation {{ things_update(id: {rounds}, set: {{a: 1}}) {{ a }} }}")).await;
            rounds += 1;
        }
        rounds
    };
    let ((), rounds) = tokio::join!(build, write);

    for (value, count) in [(0, 900 - rounds), (1, rounds), (2, rounds)] {
        let counted =
            ask(&admin, &format!("{{ things_list(filter: {{a: {{eq: {value}}}}}) {{ totalCount }} }}")).await;
        assert_eq!(counted["totalCount"], count, "a = {value}");
    }
}

#[tokio::test]
async fn a_crash_amid_a_change_leaves_one_whole_definition() {
    let app = TestApp::start().await;
    let admin = app.site_with(&define("things", FIELDS, "")).await.admin();
    for thousand in 0..3 {
        save(&admin, "things", Vec::from_iter((0..1000).map(|at| json!({"a": 1000 * thousand + at})))).await;
    }
    let changes = r#"addFields: {name: "c", type: INT, required: true, default: 3},
        changeFields: {name: "a", index: SORTED}, removeFields: "b""#;
    let mutation = changing(changes);

    let crash = async {
        eventually("some items have the default", async || !app.stored(doc! {"f.k3": 3}).await.is_empty())
            .await;
        app.restart().await;
    };
    _ = tokio::join!(admin.try_query_with(&mutation, json!({})), crash);

    let definition = |revision, fields: [&str; 2]| json!([{"revision": revision, "fields": fields.map(|name| json!({"name": name}))}]);
    eventually("the change is finished", async || {
        let shown = ask(&admin, "{ collections { revision fields { name } } }").await;
        assert!([definition(1, ["a", "b"]), definition(2, ["a", "c"])].contains(&shown), "{shown}");
        shown[0]["revision"] == 2
    })
    .await;
    let whole = ask(&admin, "{ things_list(filter: {a: {gte: 0}, c: {eq: 3}}) { totalCount } }").await;
    assert_eq!(whole["totalCount"], 3000);
}
