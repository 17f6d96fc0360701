//! Sites share physical collections, and nothing else.

use std::time::Duration;

use bson::doc;
use futures::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use crate::app::TestApp;

const NOTES: &str = r#"mutation { createCollection(input: {name: "notes", fields: {name: "text", type: STRING, index: UNIQUE}}) { name } }"#;

#[tokio::test]
async fn two_sites_lie_in_one_physical_collection_under_the_compound_key() {
    let app = TestApp::start().await;
    let (gallery, marina) = (app.site_with(NOTES).await, app.site_with(NOTES).await);
    gallery.admin().insert("notes", json!({"_id": "1"})).await;
    marina.sandbox().admin().insert("notes", json!({"_id": "1"})).await;

    let stored = app.stored(doc! {"_id.collectionName": "notes"}).await;

    let [(one, first), (other, second)] = &stored[..] else { panic!("{stored:?}") };
    assert_eq!(one, other);
    // As text, since the order of a key's parts matters to MongoDB and not to `==`.
    let keys = [first, second].map(|item| item.get_document("_id").unwrap().to_string());
    for (site, database) in [(gallery.id, "live"), (marina.id, "sandbox")] {
        let key = doc! {"site": site, "database": database, "collectionName": "notes", "_id": "1"};
        assert!(keys.contains(&key.to_string()), "{keys:?}");
    }
}

#[tokio::test]
async fn sites_and_databases_with_the_same_names_see_nothing_of_each_other() {
    let app = TestApp::shared().await;
    let (gallery, marina) = (app.site_with(NOTES).await, app.site_with(NOTES).await);
    let admins = [gallery.admin(), gallery.sandbox().admin(), marina.admin(), marina.sandbox().admin()];
    let write = r#"mutation($text: String!) {
        own: notes_insert(item: {_id: "1", text: $text}) { _id }
        same: notes_insert(item: {_id: "2", text: "in all"}) { _id }
        recordEvents(events: {metric: "views", id: "1", user: "ann", segments: {page: $text}}, batchId: "1") { recorded } }"#;
    for (at, admin) in admins.iter().enumerate() {
        admin.query_with(write, json!({"text": at.to_string()})).await.data();
    }
    admins[3].query("mutation { notes_removeMany(all: true) }").await.data();

    let read = r#"{ notes_get(id: "1") { text } notes_list { totalCount }
        metric(name: "views") { total { count users } breakdown(segment: "page") { rows { value } } } }"#;
    for (at, admin) in admins[..3].iter().enumerate() {
        let own = json!({
            "notes_get": {"text": at.to_string()},
            "notes_list": {"totalCount": 2},
            "metric": {"total": {"count": 1, "users": 1}, "breakdown": {"rows": [{"value": at.to_string()}]}},
        });
        assert_eq!(admin.query(read).await.data(), own);
    }
}

#[tokio::test]
async fn an_insert_that_waits_for_its_sites_transaction_holds_up_no_other_sites() {
    let app = TestApp::start_with(&["--open-pools", "1", "--max-request-ms", "30000"]).await;
    let notes = r#"mutation { createCollection(input: {name: "notes", fields: {name: "text", type: STRING}}) { name } }"#;
    let (gallery, marina) = (app.site_with(notes).await, app.site_with(notes).await);
    gallery.admin().insert("notes", json!({"_id": "1"})).await;
    let (namespace, mut held) = app.stored(doc! {"_id.site": &gallery.id}).await.swap_remove(0);
    held.get_document_mut("_id").unwrap().insert("_id", "held");
    let ((database, pool), mongo) = (namespace.split_once('.').unwrap(), app.mongo().await);
    let mut transaction = mongo.start_session().await.unwrap();
    transaction.start_transaction().await.unwrap();
    mongo.database(database).collection(pool).insert_one(held).session(&mut transaction).await.unwrap();
    let (gallery, marina) = (gallery.admin(), marina.admin());
    let insert = r#"mutation { notes_insert(item: {_id: "held"}) { _id } }"#;

    // Far enough apart that each is a command of its own, for as long as the server will send more.
    let apart = Duration::from_millis(50);
    let waiting = join_all((0..12).map(async |nth| {
        sleep(nth * apart).await;
        gallery.query(insert).await
    }));
    let others = async {
        sleep(12 * apart).await;
        marina.insert("notes", json!({"text": "moored"})).await;
        transaction.commit_transaction().await.unwrap();
    };
    let (waited, ()) = tokio::join!(waiting, others);

    assert!(waited.iter().all(|answer| answer.code() == "ALREADY_EXISTS"));
}
