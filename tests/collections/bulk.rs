//! `_updateMany` and `_removeMany` refuse before they write, or go on to their end.

use bson::doc;
use serde_json::json;

use super::{ask, count, define, fill, found, things};
use crate::app::{TestApp, eventually};

const N: &str = r#"{name: "n", type: INT, max: 100}"#;
const INCREMENT: &str = "mutation { things_updateMany(all: true, increment: {n: 1}) }";

#[tokio::test]
async fn a_write_that_outlasts_the_time_limit_changes_each_item_once() {
    let site = TestApp::start().await.site_with(&define("things", N, "")).await;
    fill(&site.admin(), "things", 8_000, |_| json!({"n": 0})).await;
    let hasty = site.on(&TestApp::start_on(&site.app.uri, &["--max-request-ms", "300"]).await).admin();

    for _ in 0..3 {
        assert_eq!(ask(&hasty, INCREMENT).await, 8_000);
    }

    assert_eq!(count(&site.admin(), "n: {eq: 3}, _revision: {eq: 4}").await, 8_000);
    assert_eq!(ask(&hasty, "mutation { things_removeMany(filter: {n: {eq: 3}}) }").await, 8_000);
    assert_eq!(count(&site.admin(), "").await, 0);
}

#[tokio::test]
async fn one_item_that_would_break_a_rule_keeps_all_from_changing() {
    let admin = things(N, "").await.admin();
    fill(&admin, "things", 2_100, |n| json!({"n": if n == 1_050 { 100 } else { 0 }})).await;

    let answer = admin.query(INCREMENT).await;

    assert_eq!(answer.code(), "BAD_INPUT");
    assert!(answer.message().contains("01050"), "{}", answer.text);
    assert_eq!(count(&admin, "_revision: {eq: 1}").await, 2_100);
}

#[tokio::test]
async fn more_matches_than_at_most_change_nothing() {
    let site = things(N, "read: ANYONE, update: MEMBER, remove: MEMBER").await;
    let (admin, ann) = (site.admin(), site.member("ann"));
    fill(&admin, "things", 1_001, |n| json!({"n": i32::from(n < 3)})).await;

    for (caller, write, code) in [
        (&admin, "mutation { things_removeMany(filter: {n: {eq: 1}}, atMost: 2) }", "LIMIT_EXCEEDED"),
        (&admin, "mutation { things_updateMany(all: true, set: {n: 5}, atMost: 0) }", "LIMIT_EXCEEDED"),
        (&admin, "mutation { things_removeMany(all: true, atMost: -1) }", "BAD_INPUT"),
        (&admin, "mutation($n: Int) { things_removeMany(all: true, atMost: $n) }", "BAD_INPUT"),
        (&ann, "mutation { things_removeMany(all: true) }", "LIMIT_EXCEEDED"),
        (&ann, "mutation { things_updateMany(all: true, set: {n: 5}, atMost: 5000) }", "LIMIT_EXCEEDED"),
    ] {
        assert_eq!(caller.query(write).await.code(), code, "{write}");
    }

    assert_eq!(count(&admin, "_revision: {eq: 1}").await, 1_001);
    assert_eq!(ask(&ann, "mutation { things_removeMany(filter: {n: {eq: 1}}, atMost: 3) }").await, 3);
}

#[tokio::test]
async fn a_write_goes_on_when_its_client_hangs_up() {
    let admin = things(N, "").await.admin();
    fill(&admin, "things", 5_000, |_| json!({"n": 0})).await;

    tokio::select! {
        _ = admin.query(INCREMENT) => {}
        () = eventually("it has begun", async || count(&admin, "n: {eq: 1}").await != 0) => {}
    }

    eventually("it has ended", async || count(&admin, "n: {eq: 1}").await == 5_000).await;
}

#[tokio::test]
async fn when_anothers_write_stops_it_midway_it_tells_how_many_it_changed() {
    let site = TestApp::start().await.site_with(&define("things", N, "")).await;
    let (admin, items) = (site.admin(), site.app.pooled_items().await);
    fill(&admin, "things", 5_000, |_| json!({"n": 0})).await;
    // The other write commits after the check, and before the bulk write can pass its item.
    let mut other = items.client().start_session().await.unwrap();
    other.start_transaction().await.unwrap();
    let to_the_limit = items.update_one(doc! {"_id._id": "02500"}, doc! {"$set": {"f.k1": 100, "w": 0_i64}});
    assert_eq!(to_the_limit.session(&mut other).await.unwrap().modified_count, 1);
    let interfere = async {
        eventually("it has begun", async || count(&admin, "n: {eq: 1}").await != 0).await;
        other.commit_transaction().await.unwrap();
    };

    let (answer, ()) = tokio::join!(admin.query(INCREMENT), interfere);

    assert_eq!(answer.code(), "BAD_INPUT");
    site.app.at_rest().await;
    assert_eq!(answer.body["errors"][0]["extensions"]["applied"], count(&admin, "n: {eq: 1}").await);
    assert_eq!(found(&admin, "filter: {n: {gt: 1}}").await, "02500");
}

#[tokio::test]
async fn a_transaction_too_large_for_mongodbs_cache_is_refused() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let fields = r#"{name: "n", type: INT}, {name: "text", type: STRING}"#;
    let admin = app.site_with(&define("things", fields, "")).await.admin();
    fill(&admin, "things", 400, |_| json!({"n": 0})).await;
    let grow = "mutation($text: String) @atomic { things_updateMany(all: true, set: {text: $text}) }";

    let answer = admin.query_with(grow, json!({"text": "x".repeat(400_000)})).await;

    assert_eq!(answer.code(), "LIMIT_EXCEEDED");
    assert_eq!(count(&admin, "text: {isNull: true}").await, 400);
}

#[tokio::test]
async fn a_change_of_definition_that_is_refused_does_not_stop_it() {
    let site = TestApp::start().await.site_with(&define("things", N, "")).await;
    let (admin, items) = (site.admin(), site.app.pooled_items().await);
    fill(&admin, "things", 5_000, |_| json!({"n": 0})).await;
    // Holds the bulk write up at one item.
    let mut other = items.client().start_session().await.unwrap();
    other.start_transaction().await.unwrap();
    items
        .update_one(doc! {"_id._id": "02500"}, doc! {"$set": {"w": 0_i64}})
        .session(&mut other)
        .await
        .unwrap();
    let interfere = async {
        eventually("it has begun", async || count(&admin, "n: {eq: 1}").await != 0).await;
        let change = r#"mutation { updateCollection(name: "things", changes: {changeFields: {name: "n", max: 0}}) { name } }"#;
        let release = async {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            other.abort_transaction().await.unwrap();
        };
        tokio::join!(admin.query(change), release).0
    };

    let (changed, refused) = tokio::join!(ask(&admin, INCREMENT), interfere);

    assert_eq!((changed, refused.code()), (json!(5_000), "BAD_INPUT"));
    assert_eq!(count(&admin, "n: {eq: 1}").await, 5_000);
}
