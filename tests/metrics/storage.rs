//! What MongoDB holds, and what it is asked.

use allot_mongod::Mongod;
use bson::{Document, doc};
use futures::future::join_all;
use jiff::{ToSpan, civil::date};
use serde_json::{Value, json};

use super::{FOLD_AT_ONCE, FOLD_NEVER, JANUARY, PATIENT, ask, define, folded, january_count, on, record};
use crate::app::{TestApp, eventually};

#[tokio::test]
async fn a_value_is_in_the_document_that_its_md5_names_and_a_user_is_in_none() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let admin = app.site_from(json!({"id": "telco"})).await.admin();
    let carriers = [("AT&T", 't'), ("Verizon", 'n'), ("T-Mobile", '7'), ("Žinutė", 'T'), ("", '1')];
    record(
        &admin,
        carriers
            .map(|(carrier, _)| on(1, json!({"user": "ann@example.com", "segments": {"carrier": carrier}}))),
    )
    .await;
    folded(&app).await;

    for (carrier, split) in carriers {
        let holders = app.stored(doc! {"names": carrier, "_id": {"$not": {"$regex": "@0_"}}}).await;
        let ids: Vec<_> = holders.iter().map(|(_, document)| document.get_str("_id").unwrap()).collect();
        assert_eq!(ids, [format!("telco@live@1@1_2024:1_{split}")]);
    }
    for (_, document) in app.stored(doc! {}).await {
        assert!(!String::from_utf8_lossy(&document.to_vec().unwrap()).contains("ann@example.com"));
    }
}

#[tokio::test]
async fn a_dashboard_fetches_its_splits_with_one_query_and_then_only_those_that_changed() {
    let app = TestApp::start_with(&FOLD_AT_ONCE).await;
    let admin = app.site().await.admin();
    let event = |n: usize| {
        let at = format!("2024-0{}-15T12:00:00Z", 1 + n % 2);
        json!({"metric": "m", "at": at, "segments": {"a": n, "b": n % 7, "c": n % 3}})
    };
    record(&admin, Value::from_iter((0..500).map(event))).await;
    folded(&app).await;
    let rows = ["a", "b", "c"]
        .map(|name| format!(r#"{name}: breakdown(segment: "{name}") {{ rows {{ value count }} }}"#));
    let fields = format!("total {{ count }} series {{ count }} {}", rows.join(" "));
    let fetches = async |count: usize| -> Vec<Document> {
        let dashboard = async {
            let metric = ask(&admin, r#"from: "2024-01-01", to: "2024-02-29""#, &fields).await;
            assert_eq!(metric["total"]["count"], count);
        };
        let mut commands = app.commands_during(dashboard).await;
        commands.retain(|command| command.get_str("ns").unwrap().ends_with("@splits"));
        commands
    };

    let first = fetches(500).await;
    assert_eq!(first.len(), 1);
    let ids = &first[0]
        .get_document("command")
        .unwrap()
        .get_document("filter")
        .unwrap()
        .get_document("_id")
        .unwrap();
    assert_eq!(ids.get_array("$in").unwrap().len(), 4 * 2 * 64);

    assert_eq!(fetches(500).await, []);

    record(&admin, [event(0)]).await;
    folded(&app).await;
    let returned: Vec<_> =
        fetches(501).await.iter().map(|fetch| fetch.get_i32("nreturned").unwrap()).collect();
    assert_eq!(returned, [4]);
}

#[tokio::test]
async fn a_fold_between_the_two_commands_of_a_read_counts_nothing_twice() {
    let mongod = Mongod::temporary().await.unwrap();
    let uri = mongod.uri_for("overtaken");
    let slow = [FOLD_NEVER, PATIENT].concat();
    let reader = TestApp::start_on(&format!("{uri}&appName=reader"), &slow).await;
    let folder = TestApp::start_on(&uri, &FOLD_AT_ONCE).await;
    let site = folder.site().await;
    record(&site.admin(), [on(1, json!({}))]).await;
    folded(&folder).await;
    record(&site.on(&reader).admin(), [on(1, json!({}))]).await;
    let server = folder.mongo().await.database("admin");
    let delay = doc! {
        "failCommands": ["find"], "appName": "reader", "namespace": "overtaken_shared.default-1@splits",
        "blockConnection": true, "blockTimeMS": 3000,
    };
    let hold = doc! {"configureFailPoint": "failCommand", "mode": {"times": 1}, "data": delay};
    let before = server.run_command(hold).await.unwrap().get("count").unwrap().to_string();

    let fold = async {
        let times = before.parse::<i64>().unwrap() + 1;
        let held = doc! {"waitForFailPoint": "failCommand", "timesEntered": times, "maxTimeMS": 60_000};
        server.run_command(held).await.unwrap();
        record(&site.admin(), [on(1, json!({}))]).await;
    };
    let (reading, writing) = (site.on(&reader).admin(), site.admin());
    let (count, ()) = tokio::join!(january_count(&reading), fold);

    assert_eq!([count, january_count(&writing).await], [2, 3]);
}

#[tokio::test]
async fn a_read_looks_at_no_other_sites_waiting_events() {
    let app = TestApp::start_with(&FOLD_NEVER).await;
    let (quiet, busy) = (app.site().await.admin(), app.site().await.admin());
    record(&busy, Value::from_iter((0..200).map(|id| on(1, json!({"id": id.to_string()}))))).await;
    record(&quiet, [on(1, json!({})), json!({"metric": "other"})]).await;
    assert_eq!(app.gauge("allot_unfolded_events").await, 202.0);
    let both = format!(
        r#"{{ m: metric(name: "m", {JANUARY}) {{ total {{ count }} }} other: metric(name: "other") {{ total {{ count }} }} }}"#
    );

    let mut commands = app.commands_during(async { quiet.query(&both).await.data() }).await;

    commands.retain(|command| command.to_string().contains("$unionWith"));
    assert_eq!(commands.len(), 1);
    assert!(commands[0].get_i32("keysExamined").unwrap() < 10, "{}", commands[0]);
}

#[tokio::test]
async fn many_quiet_sites_are_folded_together() {
    let app = TestApp::start_with(&["--fold-delay-ms", "2000"]).await;
    let mut admins = Vec::new();
    for _ in 0..10 {
        admins.push(app.site().await.admin());
        define(admins.last().unwrap(), "").await;
    }

    let commands = app.commands_during(async {
        join_all(admins.iter().map(|admin| record(admin, [on(1, json!({}))]))).await;
        folded(&app).await;
    });

    let folds = commands.await.iter().filter(|command| command.get_str("op").unwrap() == "remove").count();
    assert!((1..5).contains(&folds), "{folds} folds");
    for admin in &admins {
        assert_eq!(january_count(admin).await, 1);
    }
}

#[tokio::test]
async fn a_call_too_large_for_one_fold_is_folded_in_parts() {
    let app = TestApp::start_with(&[FOLD_AT_ONCE, PATIENT].concat()).await;
    let admin = app.site().await.admin();
    // Each event is in a month of its own, and so touches 41 documents that no other does.
    let segments = Value::from_iter((0..40).map(|n| (format!("s{n}"), n)));
    let event = |n: i32| json!({"metric": "m", "at": format!("{}T00:00:00Z", date(1990, 1, 1) + n.months()), "segments": segments});
    record(&admin, Value::from_iter((0..320).map(event))).await;
    folded(&app).await;

    let metric = ask(&admin, r#"from: "1990-01-01", where: {s39: 39}"#, "total { count }").await;

    assert_eq!(metric["total"]["count"], 320);
    assert!(app.stored(doc! {"pending": {"$exists": true}}).await.is_empty());
}

#[tokio::test]
async fn splits_too_large_for_one_transaction_take_several_and_read_the_same_meanwhile() {
    let app = TestApp::start_with(&[FOLD_AT_ONCE, ["--fold-bytes", "8000"]].concat()).await;
    let admin = app.site().await.admin();
    let event = |n: usize| on(1, json!({"user": n.to_string(), "value": 2, "segments": {"page": n % 200}}));
    record(&admin, Value::from_iter((0..200).map(event))).await;
    folded(&app).await;
    let fields = r#"total { count sum users }
        breakdown(segment: "page", first: 200) { complete distinct other { count sum } rows { count } }"#;
    let expected = json!({
        "total": {"count": 400, "sum": "800", "users": 400},
        "breakdown": {
            "complete": true, "distinct": 200, "other": {"count": 0, "sum": "0"},
            "rows": vec![json!({"count": 2}); 200],
        },
    });

    let commands = app.commands_during(async {
        record(&admin, Value::from_iter((200..400).map(event))).await;
        eventually("every event is folded", async || {
            let is_folded = app.gauge("allot_unfolded_events").await == 0.0;
            assert_eq!(ask(&admin, JANUARY, fields).await, expected);
            is_folded
        })
        .await;
    });

    let folds = commands.await.iter().filter(|command| command.get_str("op").unwrap() == "remove").count();
    assert!((5..20).contains(&folds), "{folds} folds");
    assert!(app.stored(doc! {"pending": {"$exists": true}}).await.is_empty());
}
