//! Several servers at once, and what dies or stalls in the middle.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use allot_mongod::Mongod;
use bson::{Document, doc};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{
    FOLD_AT_ONCE, FOLD_NEVER, JANUARY, RECORD, ask, define, folded, january_count, on, question, record,
};
use crate::app::{Caller, TestApp, eventually};

const CALLS: usize = 60;
const EVENTS_PER_CALL: usize = 20;
const PARTS: &str = r#"total { count sum users } series { count }
    breakdown(segment: "page", first: 1000) { rows { count } other { count } }"#;

/// Each event has a user of its own and the value 1. Half of the calls have a `batchId`, and half event ids.
fn call(number: usize) -> Value {
    let events = (number * EVENTS_PER_CALL..(number + 1) * EVENTS_PER_CALL).map(|n| {
        let id = number.is_multiple_of(2).then(|| n.to_string());
        on(1 + n % 31, json!({"id": id, "user": n.to_string(), "value": 1, "segments": {"page": n % 97}}))
    });
    json!({"events": Value::from_iter(events), "batchId": number.to_string()})
}

/// The count, once every other part of the answer is seen to agree with it.
fn agreed_count(metric: &Value) -> usize {
    let count = metric["total"]["count"].as_u64().unwrap();
    let added = |list: &Value| {
        list.as_array().unwrap().iter().map(|part| part["count"].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(metric["total"], json!({"count": count, "sum": count.to_string(), "users": count}));
    assert_eq!([added(&metric["series"]), added(&metric["breakdown"]["rows"])], [count; 2]);
    count as usize
}

/// Records and reads through every server while `upsets` happen, then sends everything again.
async fn record_through(admins: &[Caller], upsets: impl AsyncFn(usize)) {
    let (next, acknowledged, finished) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let upsets_begun = AtomicUsize::new(0);
    let send = async |admin: &Caller| {
        while let number @ ..CALLS = next.fetch_add(1, SeqCst) {
            eventually("this part's upset begins", async || number / 15 <= upsets_begun.load(SeqCst)).await;
            if admin.try_query_with(RECORD, call(number)).await.is_ok_and(|answer| answer.is_ok()) {
                acknowledged.fetch_add(EVENTS_PER_CALL, SeqCst);
            } else {
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            }
        }
    };
    let upset = async {
        for round in 0..3 {
            eventually("calls are under way", async || next.load(SeqCst) > 15 * round + 14).await;
            upsets_begun.fetch_add(1, SeqCst);
            tokio::time::sleep(std::time::Duration::from_millis(30)).await;
            upsets(round).await;
        }
    };
    let write = async {
        tokio::join!(join_all(admins.iter().chain(admins).map(send)), upset);
        finished.store(true, SeqCst);
    };
    let read = async {
        for admin in admins.iter().cycle().take_while(|_| !finished.load(SeqCst)) {
            let least = acknowledged.load(SeqCst);
            match admin.try_query_with(&question(JANUARY, PARTS), json!({})).await {
                Ok(answer) if answer.is_ok() => assert!(agreed_count(&answer.data()["metric"]) >= least),
                _ => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    };
    tokio::join!(write, read);

    for (number, admin) in (0..CALLS).zip(admins.iter().cycle()) {
        eventually("the call is acknowledged", async || admin.query_with(RECORD, call(number)).await.is_ok())
            .await;
    }
    assert_eq!(agreed_count(&ask(&admins[0], JANUARY, PARTS).await), CALLS * EVENTS_PER_CALL);
}

async fn inbox_is_empty(app: &TestApp) {
    eventually("the inbox is empty", async || {
        app.stored(doc! {"pending": {"$exists": true}}).await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn every_event_counts_once_when_servers_are_killed() {
    let first = TestApp::start_with(&FOLD_AT_ONCE).await;
    let apps = [first.another().await, first];
    let site = apps[0].site().await;
    define(&site.admin(), r#"segments: ["page"]"#).await;

    record_through(&apps.each_ref().map(|app| site.on(app).admin()), async |round| {
        apps[round % 2].restart().await
    })
    .await;

    inbox_is_empty(&apps[0]).await;
    assert_eq!(agreed_count(&ask(&site.admin(), JANUARY, PARTS).await), CALLS * EVENTS_PER_CALL);
}

#[tokio::test]
async fn every_event_counts_once_when_mongodb_is_killed() {
    let mongod = Mongod::temporary().await.unwrap();
    let first = TestApp::start_on(&mongod.uri_for("crash"), &FOLD_AT_ONCE).await;
    let apps = [first.another().await, first];
    let site = apps[0].site().await;
    define(&site.admin(), r#"segments: ["page"]"#).await;
    let mongod = tokio::sync::Mutex::new(mongod);

    let kill_once = async |round| {
        if round == 1 {
            mongod.lock().await.restart().await.unwrap();
        }
    };
    record_through(&apps.each_ref().map(|app| site.on(app).admin()), kill_once).await;

    inbox_is_empty(&apps[0]).await;
    assert_eq!(agreed_count(&ask(&site.admin(), JANUARY, PARTS).await), CALLS * EVENTS_PER_CALL);
}

#[tokio::test]
async fn another_server_folds_what_a_dead_one_accepted_and_held() {
    // A name of their own, or another test's server could be the one to end the transaction.
    let name = crate::app::unique("test");
    let uri = format!("{}&appName={name}", allot_mongod::Mongod::shared().uri_for(&name));
    let survivor = TestApp::start_on(&uri, &FOLD_AT_ONCE).await;
    let doomed = TestApp::start_on(&survivor.uri, &FOLD_NEVER).await;
    let site = survivor.site().await;
    define(&site.admin(), "").await;
    record(&site.on(&doomed).admin(), [on(1, json!({})), on(2, json!({}))]).await;
    doomed.kill();
    // What a server leaves when it dies in the middle of a fold.
    let client = mongodb::Client::with_uri_str(&uri).await.unwrap();
    let inbox =
        client.database(&format!("{}_shared", survivor.database)).collection::<Document>("default-1@inbox");
    let mut abandoned = client.start_session().await.unwrap();
    abandoned.start_transaction().await.unwrap();
    assert_eq!(inbox.delete_many(doc! {}).session(&mut abandoned).await.unwrap().deleted_count, 1);

    assert_eq!(january_count(&site.admin()).await, 2);
    inbox_is_empty(&survivor).await;

    assert_eq!(january_count(&site.admin()).await, 2);
    assert!(!survivor.logged("ending the transactions of a server that has gone").is_empty());
}

#[tokio::test]
async fn recording_stops_while_a_metric_cannot_fold_and_other_sites_go_on() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let (stuck, other) = (app.site_from(json!({"id": "stuck"})).await.admin(), app.site().await.admin());
    // Combinations make a small call heavy to fold: this one is more than a backlog may hold.
    let names: Vec<_> = (0..12).map(|n| format!("s{n}")).collect();
    let combinations: Vec<_> = (0..12).map(|n| [&names[..n], &names[n + 1..]].concat()).collect();
    define(&stuck, &format!("segments: {names:?}, combinations: {combinations:?}")).await;
    let heavy =
        on(1, json!({"segments": Value::from_iter(names.iter().map(|name| (name, "x".repeat(2000))))}));
    let client = app.mongo().await;
    let splits = client.database(&format!("{}_shared", app.database)).collection("default-1@splits");
    let mut blocker = client.start_session().await.unwrap();
    blocker.start_transaction().await.unwrap();
    splits.insert_one(doc! {"_id": "stuck@live@1@0_2024:1_1"}).session(&mut blocker).await.unwrap();
    record(&stuck, vec![heavy; 90]).await;

    let held_back = stuck.query_with(RECORD, json!({"events": [on(1, json!({}))]})).await;
    record(&other, [on(1, json!({}))]).await;
    eventually("the other site's event is folded", async || app.gauge("allot_unfolded_events").await == 90.0)
        .await;

    assert_eq!(held_back.code(), "TIMEOUT");
    blocker.abort_transaction().await.unwrap();
    folded(&app).await;
    record(&stuck, [on(1, json!({}))]).await;
    assert_eq!(january_count(&stuck).await, 91);
}
