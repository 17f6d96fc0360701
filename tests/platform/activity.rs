//! What a site is billed for.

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
