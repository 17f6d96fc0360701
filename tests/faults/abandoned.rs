//! A transaction holds its items for as long as its server lives, and no longer.

use std::time::Duration;

use bson::doc;
use serde_json::json;

use super::load::DEFINITIONS;
use crate::app::{Site, TestApp, eventually};

/// Room for a busy machine, but less than the 10 s after which any idle transaction is ended.
pub const TIME_LIMIT: [&str; 2] = ["--max-request-ms", "8000"];
const INCREMENT: &str = r#"mutation { counters_update(id: "all", increment: {n: 1}) { n } }"#;
const ENDING: &str = "ending the transactions of a server that has gone";

/// A site with a counter, on a MongoDB that then turns every commit away before it reaches its transaction.
async fn site_without_commits(app: &TestApp) -> Site {
    let site = app.site_with(DEFINITIONS).await;
    site.admin().insert("counters", json!({"_id": "all", "n": 0})).await;
    let time_limit_expired = 50;
    app.sabotage(Some(doc! {"failCommands": ["commitTransaction"], "errorCode": time_limit_expired})).await;
    site
}

/// It also returns once the app has ended one, which can then no longer be seen.
async fn until_a_transaction_has_idled(app: &TestApp, time: Duration) {
    let admin = app.mongo().await.database("admin");
    let idle = doc! {"transaction.timeInactiveMicros": {"$gt": time.as_micros() as i64}};
    let pipeline = [doc! {"$currentOp": {}}, doc! {"$match": idle}];
    let is_found = async || admin.aggregate(pipeline.clone()).await.unwrap().advance().await.unwrap();
    eventually("a transaction is idle", async || is_found().await || !app.logged(ENDING).is_empty()).await;
}

#[tokio::test]
async fn an_item_that_a_killed_server_was_changing_is_free_within_a_requests_time() {
    let (doomed, _mongod) = TestApp::alone(&TIME_LIMIT).await;
    let survivor = doomed.another().await;
    let site = site_without_commits(&doomed).await;
    let admin = site.admin();
    let kill = async {
        until_a_transaction_has_idled(&doomed, Duration::from_millis(300)).await;
        doomed.kill();
    };
    let (unanswered, ()) = tokio::join!(admin.try_query_with(INCREMENT, json!({})), kill);
    assert!(unanswered.is_err());
    // A commit that the dead server sent last must be turned away too.
    until_a_transaction_has_idled(&survivor, Duration::from_millis(800)).await;
    survivor.sabotage(None).await;

    let answer = site.on(&survivor).admin().query(INCREMENT).await;

    assert_eq!(answer.data()["counters_update"]["n"], 1);
    assert!(!survivor.logged(ENDING).is_empty());
}

#[tokio::test]
async fn a_living_server_keeps_a_transaction_that_idles_for_longer_than_a_lease() {
    let (app, _mongod) = TestApp::alone(&["--max-request-ms", "30000"]).await;
    let peer = app.another().await;
    let admin = site_without_commits(&app).await.admin();
    let mend = async {
        until_a_transaction_has_idled(&app, Duration::from_secs(4)).await;
        app.sabotage(None).await;
    };

    let (answer, ()) = tokio::join!(admin.query(INCREMENT), mend);

    assert_eq!(answer.data()["counters_update"]["n"], 1);
    assert!(app.logged(ENDING).is_empty() && peer.logged(ENDING).is_empty());
}
