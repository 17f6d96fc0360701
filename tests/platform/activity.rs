//! What a site is billed for.

use bson::{DateTime, Document, doc};
use serde_json::json;

use crate::app::{TestApp, eventually};
use crate::collections::define;
use crate::sites::shop::show;

#[tokio::test]
async fn activity_equals_what_was_sent_through_two_servers() {
    let app = TestApp::start().await;
    let (site, idle, other) = (app.site().await, app.site().await, app.another().await);
    let sent = [
        (&*define("things", r#"{name: "n", type: INT}"#, ""), 0, 0),
        (r#"mutation { things_insertMany(items: [{_id: "a"}, {_id: "b"}, {_id: "a"}]) { applied } }"#, 2, 0),
        (r#"mutation { things_update(id: "a", set: {n: 1}) { n } }"#, 1, 0),
        ("mutation { things_updateMany(all: true, set: {n: 2}) }", 2, 0),
        (r#"mutation @atomic { things_remove(id: "a") { n } things_insert(item: {_id: "b"}) { n } }"#, 0, 0),
        (r#"mutation @atomic { things_remove(id: "a") { n } things_insert(item: {_id: "c"}) { n } }"#, 2, 0),
        (
            r#"mutation { updateCollection(name: "things", changes: {addFields: {name: "m", type: INT, default: 1}}) { name } }"#,
            0,
            0,
        ),
        (r#"mutation { recordEvents(events: [{metric: "m", id: "1"}, {metric: "m"}]) { recorded } }"#, 0, 2),
        (r#"mutation { recordEvents(events: {metric: "m", id: "1"}) { recorded } }"#, 0, 0),
        ("{ things_list { nodes { _id n } } }", 0, 0),
        ("{ nonsense }", 0, 0),
    ];
    let (mut items, mut events, mut bytes) = (0, 0, 0);
    for ((query, written, recorded), server) in sent.iter().zip([&app, &other].into_iter().cycle()) {
        bytes += site.on(server).admin().query(query).await.text.len();
        (items, events) = (items + written, events + recorded);
    }
    bytes += site.admin().get("/collections/things/export").await.text.len();
    other.stop().await;

    let activity = async |site, from: &str| {
        let fields = format!(
            r#"activity(from: "{from}", to: "2999-01-01") {{ requests itemsWritten events bytesSent }}"#
        );
        show(site, &fields).await["activity"].take()
    };
    let expected =
        json!({"requests": sent.len() + 1, "itemsWritten": items, "events": events, "bytesSent": bytes});
    eventually("the bytes are stored", async || {
        activity(&site, "2020-01-01").await["bytesSent"].as_u64() >= Some(bytes as u64)
    })
    .await;
    assert_eq!(activity(&site, "2020-01-01").await, expected);
    let nothing = json!({"requests": 0, "itemsWritten": 0, "events": 0, "bytesSent": 0});
    assert_eq!(
        [activity(&idle, "2020-01-01").await, activity(&site, "2998-01-01").await],
        [nothing.clone(), nothing]
    );
}

#[tokio::test]
async fn activity_counts_once_through_folds_and_unanswered_commits_and_goes_with_its_site() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let site = app.site().await;
    let catalog = app.mongo().await.database(&format!("{}_catalog", app.database));
    let [inbox, splits] = ["activity@inbox", "activity@splits"].map(|it| catalog.collection::<Document>(it));
    let waiting = async || inbox.count_documents(doc! {"pending": {"$exists": true}}).await.unwrap();
    // A server that starts looks at once for what is due.
    let fold = async || {
        let due = doc! {"$set": {"pending": DateTime::from_millis(0)}};
        inbox.update_many(doc! {"pending": {"$exists": true}}, due).await.unwrap();
        let other = app.another().await;
        eventually("nothing waits", async || waiting().await == 0).await;
        other.stop().await;
    };
    let requests = async |to: &str| {
        let fields = format!(r#"activity(from: "2020-01-01", to: "{to}") {{ requests }}"#);
        show(&site, &fields).await["activity"]["requests"].as_u64().unwrap()
    };

    let unanswered = doc! {"code": 100, "errmsg": "committed, but the server is not told"};
    app.sabotage(Some(doc! {"failCommands": ["commitTransaction"], "writeConcernError": unanswered})).await;
    site.admin().query("{ __typename }").await;
    eventually("the request is stored", async || waiting().await == 1).await;
    fold().await;
    assert_eq!([requests("2999-01-01").await, requests("2020-12-31").await], [1, 0]);

    app.sabotage(None).await;
    let other = app.another().await;
    for server in [&app, &app, &other] {
        site.on(server).admin().query("{ __typename }").await;
    }
    other.stop().await;
    app.stop().await;
    app.restart().await;
    assert_eq!(requests("2999-01-01").await, 4);
    fold().await;
    assert_eq!(requests("2999-01-01").await, 4);

    site.admin().query("{ __typename }").await;
    app.operator().query(&format!("mutation {{ removeSite(id: {:?}) }}", site.id)).await.data();
    app.stop().await;
    fold().await;
    assert_eq!(splits.count_documents(doc! {}).await.unwrap(), 0);
}
