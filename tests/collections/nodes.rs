//! Relay's `Node`.

use serde_json::{Value, json};

use super::{ask, define, save, things};
use crate::app::Caller;

async fn node(caller: &Caller, id: &Value) -> Value {
    let query = "query($id: ID!) { node(id: $id) {
        __typename ... on Node { id } ... on Things_Item { text } ... on Notes_Item { _id about { id } } } }";
    caller.query_with(query, json!({"id": id})).await.data()["node"].take()
}

#[tokio::test]
async fn an_id_leads_to_its_item_under_the_callers_permissions() {
    let site =
        things(r#"{name: "text", type: STRING}"#, r#"read: ANYONE, visible: {text: {ne: "draft"}}"#).await;
    let notes = define(
        "notes",
        r#"{name: "about", type: REFERENCE, references: "things"}"#,
        "read: MEMBER, insert: ANYONE",
    );
    site.admin().query(&notes).await.data();
    save(
        &site.admin(),
        "things",
        [json!({"_id": "a:é", "text": "shown"}), json!({"_id": "b", "text": "draft"})],
    )
    .await;
    save(&site.admin(), "notes", [json!({"_id": "a:é", "about": "a:é"})]).await;
    let id = async |get: &str| ask(&site.admin(), &format!("{{ {get} {{ id }} }}")).await["id"].take();
    let (shown, draft) = (id(r#"things_get(id: "a:é")"#).await, id(r#"things_get(id: "b")"#).await);
    let note = id(r#"notes_get(id: "a:é")"#).await;

    assert_eq!(
        node(&site.visitor(), &shown).await,
        json!({"__typename": "Things_Item", "id": shown, "text": "shown"})
    );
    assert_eq!(
        node(&site.member("ann"), &note).await,
        json!({"__typename": "Notes_Item", "id": note, "_id": "a:é", "about": {"id": shown}})
    );
    // The last two are "nothing:a" and "é:a".
    for unseen in [draft, note, json!("b"), json!(""), json!("bm90aGluZzph"), json!("w6k6YQ")] {
        assert_eq!(node(&site.visitor(), &unseen).await, Value::Null);
    }
    assert_eq!(node(&site.sandbox().admin(), &shown).await, Value::Null);
}
