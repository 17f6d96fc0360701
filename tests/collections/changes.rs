//! Subscriptions.

use serde_json::{Value, json};

use super::{ask, define, only, things};
use crate::app::{Caller, Socket, TestApp};

const FIELDS: &str = r#"{name: "n", type: INT} {name: "draft", type: BOOLEAN} {name: "text", type: STRING}
    {name: "next", type: REFERENCE, references: "things"}"#;
const RULES: &str = "read: ANYONE, visible: {draft: {ne: true}}";

/// A socket that is sure to hear of the next write.
async fn follow(caller: &Caller, arguments: &str, item: &str) -> Socket {
    let mut socket = caller.socket().await;
    socket
        .subscribe(&format!("subscription {{ things_changes{arguments} {{ kind itemId item {item} }} }}"))
        .await;
    socket.settle().await;
    socket
}

fn change(kind: &str, id: &str, item: Value) -> Value {
    json!({"kind": kind, "itemId": id, "item": item})
}

#[tokio::test]
async fn a_subscriber_on_another_server_sees_its_list_change() {
    let site = things(FIELDS, RULES).await;
    let (admin, elsewhere) = (site.admin(), site.on(&site.app.another().await));
    let mut socket = follow(&elsewhere.visitor(), "(filter: {n: {gt: 0}})", "{ n next { _id } }").await;

    site.sandbox().admin().insert("things", json!({"n": 1})).await;
    things(FIELDS, RULES).await.admin().insert("things", json!({"n": 1})).await;
    admin.insert("things", json!({"_id": "hidden", "n": 1, "draft": true})).await;
    admin.insert("things", json!({"_id": "a", "n": 0, "next": "hidden"})).await;
    for set in ["n: 1", "n: 2", "n: 0", "n: 3", "draft: true", "n: 4", "draft: false"] {
        ask(&admin, &format!(r#"mutation {{ things_update(id: "a", set: {{{set}}}) {{ n }} }}"#)).await;
    }
    ask(&admin, "mutation { things_removeMany(all: true) }").await;

    for (kind, n) in [
        ("INSERTED", 1),
        ("UPDATED", 2),
        ("REMOVED", 0),
        ("INSERTED", 3),
        ("REMOVED", 0),
        ("INSERTED", 4),
        ("REMOVED", 0),
    ] {
        let item = if kind == "REMOVED" { json!(null) } else { json!({"n": n, "next": null}) };
        assert_eq!(only(socket.data().await), change(kind, "a", item));
    }
}

#[tokio::test]
async fn a_subscription_obeys_the_definition_as_it_is_now() {
    let site = things(FIELDS, RULES).await;
    let admin = site.admin();
    admin.insert("things", json!({"_id": "old", "n": 1})).await;
    let mut numbers = follow(&site.visitor(), "", "{ n }").await;
    let mut texts = follow(&site.visitor(), "", "{ text }").await;

    let changes = r#"changeFields: [{name: "text", private: true}, {name: "n", index: SORTED}]"#;
    ask(
        &admin,
        &format!(r#"mutation {{ updateCollection(name: "things", changes: {{{changes}}}) {{ name }} }}"#),
    )
    .await;
    admin.insert("things", json!({"_id": "new", "n": 2, "text": "secret"})).await;

    assert_eq!(texts.error_code().await, "GRAPHQL_VALIDATION_FAILED");
    assert_eq!(only(numbers.data().await), change("INSERTED", "new", json!({"n": 2})));
    ask(&admin, r#"mutation { removeCollection(name: "things") }"#).await;
    assert_eq!(numbers.error_code().await, "NOT_FOUND");
}

#[tokio::test]
async fn a_subscription_ends_when_its_list_changes_without_a_write() {
    let site = things(FIELDS, RULES).await;
    let mut socket = follow(&site.visitor(), "", "{ n }").await;

    let narrow = r#"mutation { updateCollection(name: "things", changes: {permissions: {visible: {n: {eq: 1}}}}) { name } }"#;
    ask(&site.admin(), narrow).await;

    assert_eq!(socket.error_code().await, "UNAVAILABLE");
}

#[tokio::test]
async fn a_child_is_reported_removed_though_its_parent_went_first() {
    let admin = things(FIELDS, RULES).await.admin();
    let mut socket = follow(&admin, r#"(filter: {next: {_id: {eq: "parent"}}})"#, "{ n }").await;

    for item in
        [json!({"next": "other"}), json!({"_id": "parent"}), json!({"_id": "child", "next": "parent"})]
    {
        admin.insert("things", item).await;
    }
    assert_eq!(only(socket.data().await), change("INSERTED", "child", json!({"n": null})));
    admin
        .query(r#"mutation { a: things_remove(id: "parent") { n } b: things_remove(id: "child") { n } }"#)
        .await
        .data();
    assert_eq!(only(socket.data().await), change("REMOVED", "child", json!(null)));
}

#[tokio::test]
async fn a_subscription_cannot_filter_through_a_reference() {
    let mut socket = things(FIELDS, RULES).await.visitor().socket().await;

    socket.subscribe("subscription { things_changes(filter: {next: {n: {eq: 1}}}) { kind } }").await;

    assert_eq!(socket.error_code().await, "BAD_INPUT");
}

#[tokio::test]
async fn many_subscribers_share_one_change_stream() {
    let app = TestApp::start().await;
    let mut sockets = Vec::new();
    for _ in 0..4 {
        let site = app.site_with(&define("things", FIELDS, RULES)).await;
        for _ in 0..5 {
            sockets.push(follow(&site.visitor(), "", "{ n }").await);
        }
    }

    let cursors = bson::doc! {"$currentOp": {"idleCursors": true, "allUsers": true}};
    let cursors = app.mongo().await.database("admin").aggregate([cursors]).await.unwrap();
    let cursors: Vec<_> = futures::TryStreamExt::try_collect(cursors).await.unwrap();
    let streams = cursors.iter().map(ToString::to_string).filter(|cursor| cursor.contains("$changeStream"));
    let ours = streams.filter(|stream| stream.contains(&app.database)).count();
    assert!((1..=4).contains(&ours), "{ours} streams for {} subscribers", sockets.len());
}

#[tokio::test]
async fn a_subscriber_that_stops_reading_misses_nothing_before_it_is_told_so() {
    let site = things(FIELDS, RULES).await;
    let mut socket = follow(&site.visitor(), "", "{ n text }").await;
    let (admin, text, written) = (site.admin(), "x".repeat(400_000), 150);

    for n in 0..written {
        super::save(&admin, "things", [json!({"_id": "a", "n": n, "text": text})]).await;
    }

    let mut heard = 0;
    let end = loop {
        match socket.next().await {
            Ok(message) if message["type"] == "next" => {
                assert_eq!(message["payload"]["data"]["things_changes"]["item"]["n"], heard);
                heard += 1;
                assert!(heard < written, "all 60 MB were kept for it");
            }
            end => break end,
        }
    };
    assert!(end.as_ref().map_or_else(|code| *code != 1000, |message| message["type"] == "error"), "{end:?}");
}
