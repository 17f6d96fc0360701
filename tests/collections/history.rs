//! Earlier versions of items, and going back to them.

use std::time::Duration;

use bson::doc;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{alter, ask, define, fill, found, save, things};
use crate::app::{Answer, Caller, Site, TestApp, eventually, unique};
use crate::files::import;
use crate::sites::backups::{backup, restore as restore_site};
use crate::sites::shop::{move_to, operate};

const N: &str = r#"{name: "n", type: INT}"#;

/// A time after the writes so far, and before those to come.
pub async fn moment() -> Timestamp {
    tokio::time::sleep(Duration::from_millis(15)).await;
    let now = Timestamp::now();
    tokio::time::sleep(Duration::from_millis(15)).await;
    now
}

pub async fn restore(admin: &Caller, collection: &str, as_of: impl ToString, more: &str) -> Answer {
    let arguments = format!("collection: {collection:?}, asOf: {:?}, {more}", as_of.to_string());
    admin.query(&format!("mutation {{ restoreItems({arguments}) {{ restored }} }}")).await
}

async fn restored(admin: &Caller, as_of: impl ToString, more: &str) -> Value {
    restore(admin, "things", as_of, more).await.data()["restoreItems"]["restored"].take()
}

async fn versions(admin: &Caller, collection: &str) -> Value {
    let nodes =
        ask(admin, &format!("{{ {collection}_history {{ nodes {{ by removed item {{ _id n }} }} }} }}"))
            .await;
    let brief = |it: &Value| json!([it["item"]["_id"], it["item"]["n"], it["by"], it["removed"]]);
    nodes["nodes"].as_array().unwrap().iter().map(brief).collect()
}

async fn export(admin: &Caller) -> String {
    admin.get("/collections/things/export").await.text
}

fn admin_named(site: &Site, sub: &str) -> Caller {
    site.claiming(json!({"role": "admin", "sub": sub}))
}

#[tokio::test]
async fn every_path_that_changes_or_removes_leaves_a_version_and_nothing_else_does() {
    let site = things(N, "read: ANYONE, update: MEMBER").await;
    let (admin, part) = (
        admin_named(&site, "boss"),
        r#"{name: "of", type: REFERENCE, references: "things", onRemove: CASCADE}"#,
    );
    admin.query(&define("parts", &format!("{N} {part}"), "")).await.data();
    admin.insert("things", json!({"_id": "a", "n": 1})).await;
    admin.insert("parts", json!({"_id": "p", "n": 0, "of": "a"})).await;
    site.sandbox().admin().insert("things", json!({"_id": "a", "n": 6})).await;

    site.member("ann").query(r#"mutation { things_update(id: "a", set: {n: 2}) { n } }"#).await.data();
    save(&admin, "things", [json!({"_id": "a", "n": 3})]).await;
    admin.query("mutation { things_updateMany(all: true, increment: {n: 1}) }").await.data();
    for _ in 0..2 {
        assert_eq!(import(&admin, "things", "", "_id,n\na,5\n").await.status, 200);
    }
    let publish = r#"mutation { copyItems(from: SANDBOX, to: LIVE, collections: "things", overwrite: true) { copied } }"#;
    admin.query(publish).await.data();
    alter(&admin, r#"addFields: {name: "new", type: INT, default: 1, index: SORTED}"#).await.data();
    let undone = r#"mutation @atomic { a: things_update(id: "a", set: {n: 9}) { n } b: things_update(id: "z", set: {n: 9}) { n } }"#;
    assert!(!admin.query(undone).await.is_ok());
    admin.query(r#"mutation { things_remove(id: "a") { n } }"#).await.data();

    let expected = (1..=6).rev().map(|n| json!(["a", n, if n == 1 { "ann" } else { "boss" }, n == 6]));
    assert_eq!(versions(&admin, "things").await, Value::from_iter(expected));
    assert_eq!(versions(&admin, "parts").await, json!([["p", 0, "boss", true]]));
    assert_eq!(versions(&site.sandbox().admin(), "things").await, json!([]));
    assert_eq!(
        site.member("ann").query("{ things_history { nodes { by } } }").await.code(),
        "GRAPHQL_VALIDATION_FAILED"
    );
    assert_eq!(restore(&site.member("ann"), "things", moment().await, "").await.code(), "FORBIDDEN");
}

#[tokio::test]
async fn racing_updates_on_two_servers_leave_each_version_once_and_pages_meet() {
    let site = things(N, "").await;
    let admins = [site.admin(), site.on(&site.app.another().await).admin()];
    save(&admins[0], "things", [json!({"_id": "a", "n": 0}), json!({"_id": "b", "n": -1})]).await;
    let increment = r#"mutation { things_update(id: "a", increment: {n: 1}) { n } }"#;

    for answer in
        futures::future::join_all(admins.iter().cycle().take(40).map(|it| it.query(increment))).await
    {
        answer.data();
    }
    admins[0].query(r#"mutation { things_remove(id: "b") { n } }"#).await.data();

    let page = r#"query($after: String) {
        things_history(id: "a", first: 16, after: $after) { nodes { item { n } } pageInfo { hasNextPage endCursor } }
    }"#;
    let (mut seen, mut info) = (Vec::new(), json!({"hasNextPage": true}));
    while info["hasNextPage"] == true {
        let mut history =
            admins[0].query_with(page, json!({"after": info["endCursor"]})).await.data()["things_history"]
                .take();
        seen.extend(history["nodes"].as_array().unwrap().iter().map(|it| it["item"]["n"].as_i64().unwrap()));
        info = history["pageInfo"].take();
    }
    assert_eq!(seen, Vec::from_iter((0..40).rev()));
    assert_eq!(admins[0].query_with(page, json!({"after": "x"})).await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn removing_everything_is_undone_to_the_same_export_and_that_in_turn() {
    let parent = r#"{name: "parent", type: REFERENCE, references: "things", onRemove: CLEAR}"#;
    let admin = things(&format!(r#"{{name: "n", type: INT, index: UNIQUE}} {parent}"#), "").await.admin();
    fill(&admin, "things", 2500, |n| json!({"n": n, "_createdDate": "2020-01-01T00:00:00Z"})).await;
    admin.query(r#"mutation { things_update(id: "00000", set: {parent: "02499"}) { n } }"#).await.data();
    let (before, full) = (export(&admin).await, moment().await);
    admin.query("mutation { things_removeMany(all: true) }").await.data();
    let empty = moment().await;

    assert_eq!(
        (restored(&admin, full, "dryRun: true").await, found(&admin, "").await),
        (json!(2500), String::new())
    );
    assert_eq!(restored(&admin, full, "").await, 2500);

    assert!(export(&admin).await == before);
    assert_eq!(restored(&admin, full, "").await, 0);
    assert_eq!(restored(&admin, empty, "").await, 2500);
    assert_eq!(found(&admin, "").await, "");
}

#[tokio::test]
async fn newer_items_stay_whatever_dates_they_were_given_and_a_write_s_own_date_is_after_it() {
    let admin = things(N, "").await.admin();
    save(&admin, "things", [json!({"_id": "a", "n": 1}), json!({"_id": "b", "n": 1})]).await;
    let second = ask(&admin, r#"mutation { things_update(id: "a", set: {n: 2}) { _updatedDate } }"#).await;
    moment().await;
    admin.insert("things", json!({"_id": "c", "n": 1, "_createdDate": "2020-01-01T00:00:00Z"})).await;
    admin.query("mutation { things_updateMany(all: true, set: {n: 7}) }").await.data();
    let as_of = second["_updatedDate"].as_str().unwrap();

    assert_eq!(restored(&admin, as_of, r#"ids: ["a", "a", "c", "z"]"#).await, 1);

    let items = ask(&admin, "{ things_list(orderBy: {_id: ASC}) { nodes { n _revision } } }").await;
    assert_eq!(
        items["nodes"],
        json!([{"n": 2, "_revision": 4}, {"n": 7, "_revision": 2}, {"n": 7, "_revision": 2}])
    );
}

#[tokio::test]
async fn a_restore_follows_the_definition_as_it_is_now_or_changes_nothing() {
    let admin = things(r#"{name: "n", type: INT, index: UNIQUE} {name: "old", type: INT}"#, "").await.admin();
    save(&admin, "things", [json!({"_id": "a", "n": 1, "old": 5}), json!({"_id": "b", "n": 2})]).await;
    let as_of = moment().await;
    admin.query("mutation { things_removeMany(all: true) }").await.data();
    let changes = r#"changeFields: {name: "old", rename: "kept"}, addFields: {name: "new", type: INT, required: true, default: 3}"#;
    alter(&admin, changes).await.data();
    admin.insert("things", json!({"_id": "c", "n": 2})).await;

    assert_eq!(restore(&admin, "things", as_of, "").await.code(), "ALREADY_EXISTS");
    assert_eq!(found(&admin, "").await, "c");
    assert_eq!(restored(&admin, as_of, r#"ids: "a""#).await, 1);
    assert_eq!(ask(&admin, r#"{ things_get(id: "a") { kept new } }"#).await, json!({"kept": 5, "new": 3}));
}

#[tokio::test]
async fn no_time_before_the_kept_history_is_taken() {
    let site = things(N, "").await;
    let (admin, days_ago) =
        (site.admin(), |days: i64| Timestamp::now() - SignedDuration::from_hours(24 * days));
    assert_eq!(restored(&admin, days_ago(6), "").await, 0);
    assert_eq!(restore(&admin, "things", days_ago(8), "").await.code(), "BAD_INPUT");
    assert_eq!(alter(&admin, "historyDays: 366").await.code(), "BAD_INPUT");
    assert_eq!(alter(&site.sandbox().admin(), "historyDays: 0").await.code(), "FORBIDDEN");

    alter(&admin, "historyDays: 0").await.data();
    let unkept = moment().await;
    alter(&admin, "historyDays: 30").await.data();

    assert_eq!(restore(&admin, "things", unkept, "").await.code(), "BAD_INPUT");
    assert_eq!(restored(&admin, moment().await, "").await, 0);
}

#[tokio::test]
async fn history_fills_the_quota_but_blocks_no_removal_and_can_be_given_up() {
    let site = things(r#"{name: "text", type: STRING}"#, "").await;
    operate(&site, "updateSite(ID, limits: {bytes: 100000}) { id }").await.data();
    let (admin, text) = (site.admin(), json!({"text": "x".repeat(30_000)}));
    let write = async || {
        admin
            .query_with(
                r#"mutation($text: String) { things_save(item: {_id: "a", text: $text}) { _id } }"#,
                text.clone(),
            )
            .await
    };
    for _ in 0..3 {
        write().await.data();
    }

    assert_eq!(write().await.code(), "QUOTA_EXCEEDED");
    admin.query(r#"mutation { things_remove(id: "a") { _id } }"#).await.data();
    assert_eq!(write().await.code(), "QUOTA_EXCEEDED");
    alter(&admin, "historyDays: 0").await.data();
    eventually("there is room", async || write().await.is_ok()).await;
}

#[tokio::test]
async fn history_is_moved_backed_up_and_erased_with_its_site_or_collection() {
    let app = TestApp::start().await;
    let (site, copy) = (app.site_with(&define("things", N, "")).await, app.site_named(&unique("copy")));
    site.admin().insert("things", json!({"_id": "a", "n": 1})).await;
    let as_of = moment().await;
    site.admin().query("mutation { things_removeMany(all: true) }").await.data();

    move_to(&site, "storage: DEDICATED").await;
    restore_site(&copy, backup(&site).await).await;

    for site in [&site, &copy] {
        assert_eq!(restored(&site.admin(), as_of, "").await, 1);
    }
    site.admin().query(r#"mutation { removeCollection(name: "things") }"#).await.data();
    operate(&copy, "removeSite(ID)").await.data();
    eventually("no version is left", async || app.stored(doc! {"item": "a"}).await.is_empty()).await;
}

#[tokio::test]
async fn undoing_a_restore_takes_no_newer_item_along_and_revisions_go_on_rising() {
    let admin = things(N, "").await.admin();
    admin
        .query(&define(
            "parts",
            r#"{name: "of", type: REFERENCE, references: "things", onRemove: CASCADE}"#,
            "",
        ))
        .await
        .data();
    admin.insert("things", json!({"_id": "a", "n": 1})).await;
    let there = moment().await;
    admin
        .query("mutation { things_updateMany(all: true, set: {n: 2}) things_removeMany(all: true) }")
        .await
        .data();
    let gone = moment().await;
    restored(&admin, there, "").await;
    assert_eq!(ask(&admin, r#"{ things_get(id: "a") { _revision } }"#).await["_revision"], 3);

    admin.insert("parts", json!({"of": "a"})).await;
    assert_eq!(restore(&admin, "things", gone, "").await.code(), "CONFLICT");

    admin
        .query(r#"mutation { things_removeMany(all: true) things_insert(item: {_id: "a", n: 9}) { n } }"#)
        .await
        .data();
    assert_eq!(restored(&admin, gone, "").await, 0);
}

#[tokio::test]
async fn a_transaction_is_one_moment_and_a_nearly_full_site_can_undo_a_removal() {
    let site = things(r#"{name: "text", type: STRING}"#, "").await;
    operate(&site, "updateSite(ID, limits: {bytes: 100000}) { id }").await.data();
    let admin = site.admin();
    fill(&admin, "things", 8, |_| json!({"text": "x".repeat(10_000)})).await;
    let as_of = moment().await;

    let each = (0..8).map(|n| format!(r#"r{n}: things_remove(id: "0000{n}") {{ _id }} "#));
    admin.query(&format!("mutation @atomic {{ {} }}", String::from_iter(each))).await.data();

    let history = ask(&admin, "{ things_history { nodes { until } } }").await;
    assert_eq!(history["nodes"], json!(vec![&history["nodes"][0]; 8]));
    assert_eq!(restored(&admin, as_of, "").await, 8);
}
