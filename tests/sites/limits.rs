//! Usage, quotas and rate limits.

use serde_json::json;

use super::shop::{RECORD, SHOP, add_products, move_to, operate, sales, show, stocked};
use crate::app::{TestApp, eventually};

const INSERT: &str = "mutation { products_insert(item: {}) { _id } }";

#[tokio::test]
async fn usage_counts_both_databases_and_is_the_same_on_any_storage() {
    let app = TestApp::start_with(&["--fold-delay-ms", "600000"]).await;
    let (site, _neighbour) = (stocked(&app, 40).await, stocked(&app, 7).await);
    let items = app.stored(bson::doc! {"_id.site": &site.id}).await;
    let events = app.stored(bson::doc! {"_id": {"$regex": format!("^{}@", site.id)}}).await;
    let bytes: usize = items.iter().chain(&events).map(|(_, item)| item.to_vec().unwrap().len()).sum();
    let expected = json!({"usage": {"items": 42, "bytes": bytes}});

    assert_eq!(show(&site, "usage { items bytes }").await, expected);
    move_to(&site, "storage: DEDICATED").await;
    assert_eq!(show(&site, "usage { items bytes }").await, expected);
}

#[tokio::test]
async fn a_limit_left_out_stays_and_null_clears_it() {
    let site =
        TestApp::shared().await.site_from(json!({"limits": {"items": 5, "bytes": 9_000_000_000_u64}})).await;
    let change = "updateSite(ID, limits: {items: null, requestsPerSecond: 70}) { limits { items bytes requestsPerSecond } }";

    let limits = operate(&site, change).await.data()["updateSite"]["limits"].take();

    assert_eq!(limits, json!({"items": null, "bytes": 9_000_000_000_u64, "requestsPerSecond": 70}));
}

#[tokio::test]
async fn a_site_at_its_item_quota_can_change_and_remove_but_not_add() {
    let site = TestApp::shared().await.site_with(SHOP).await;
    operate(&site, "updateSite(ID, limits: {items: 3}) { id }").await.data();
    add_products(&site, 0..3).await;
    let admin = site.admin();

    for adding in [INSERT, r#"mutation { products_save(item: {_id: "new"}) { _id } }"#] {
        assert_eq!(admin.query(adding).await.code(), "QUOTA_EXCEEDED");
    }
    assert_eq!(site.sandbox().admin().query(INSERT).await.code(), "QUOTA_EXCEEDED");
    let copy = r#"mutation { copyItems(from: LIVE, to: SANDBOX, collections: ["products"]) { __typename } }"#;
    assert_eq!(admin.query(copy).await.code(), "QUOTA_EXCEEDED");
    admin.query(r#"mutation { products_update(id: "p0", set: {stock: 5}) { _id } products_save(item: {_id: "p1"}) { _id } }"#).await.data();

    admin.query(r#"mutation { products_remove(id: "p0") { _id } }"#).await.data();
    eventually("there is room again", async || admin.query(INSERT).await.is_ok()).await;
    assert_eq!(show(&site, "usage { items }").await["usage"]["items"], 3);
}

#[tokio::test]
async fn a_server_notices_what_another_has_stored() {
    let app = TestApp::start().await;
    let site = app.site_with(SHOP).await;
    operate(&site, "updateSite(ID, limits: {bytes: 100000}) { id }").await.data();
    let elsewhere = site.on(&app.another().await).admin();
    let fill = |letter: &str| json!({"_id": letter, "name": letter.repeat(60_000)});
    elsewhere.insert("products", json!({"_id": "p0", "stock": 0})).await;

    site.admin().insert("brands", fill("a")).await;
    let large = "mutation($item: Brands_Input!) { brands_insert(item: $item) { _id } }";
    assert_eq!(site.admin().query_with(large, json!({"item": fill("b")})).await.code(), "QUOTA_EXCEEDED");
    operate(&site, "updateSite(ID, limits: {bytes: 50000}) { id }").await.data();

    // Far too few of these fit in the time to reach the quota by themselves.
    eventually("it is noticed", async || {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        elsewhere.query(INSERT).await.codes() == ["QUOTA_EXCEEDED"]
    })
    .await;
    assert_eq!(elsewhere.query_with(RECORD, sales(0..1)).await.code(), "QUOTA_EXCEEDED");
    elsewhere.query(r#"mutation { brands_remove(id: "a") { _id } }"#).await.data();
}

#[tokio::test]
async fn requests_past_a_sites_rate_get_429_and_the_neighbours_do_not() {
    let app = TestApp::shared().await;
    let (site, neighbour) =
        (app.site_from(json!({"limits": {"requestsPerSecond": 2}})).await, app.site().await);
    let flood = async |site: &crate::app::Site| {
        let visitor = site.visitor();
        futures::future::join_all((0..40).map(|_| visitor.query("{ site { id } }"))).await
    };

    let (served, refused): (Vec<_>, Vec<_>) =
        flood(&site).await.into_iter().partition(|answer| answer.is_ok());

    assert!(served.len() >= 2 && !refused.is_empty(), "{} were served", served.len());
    assert_eq!(
        (refused[0].status, refused[0].code(), refused[0].header("retry-after")),
        (429, "RATE_LIMITED", Some("1"))
    );
    assert!(flood(&neighbour).await.iter().all(|answer| answer.is_ok()));
    operate(&site, "updateSite(ID, limits: {requestsPerSecond: null}) { id }").await.data();
    assert!(flood(&site).await.iter().all(|answer| answer.is_ok()));
}

#[tokio::test]
async fn visitors_writes_are_counted_by_the_item_and_members_are_not() {
    let site = TestApp::shared().await.site_with(SHOP).await;
    operate(&site, "updateSite(ID, limits: {visitorWritesPerMinute: 3}) { id }").await.data();
    let two = "mutation { products_insertMany(items: [{}, {}]) { applied } }";

    site.visitor().query(two).await.data();
    let refused = site.visitor().query(two).await;

    assert_eq!((refused.status, refused.code()), (429, "RATE_LIMITED"));
    site.visitor().query(INSERT).await.data();
    site.member("ann").query(two).await.data();
    let count = site.visitor().query("{ products_list { totalCount } }").await;
    assert_eq!(count.data()["products_list"]["totalCount"], 5);
}

#[tokio::test]
async fn a_transaction_that_is_run_again_counts_a_visitors_writes_once() {
    let mongod = allot_mongod::Mongod::temporary().await.unwrap();
    let site = TestApp::start_on(&mongod.uri_for("retries"), &[]).await.site_with(SHOP).await;
    operate(&site, "updateSite(ID, limits: {visitorWritesPerMinute: 1}) { id }").await.data();
    let collide = bson::doc! {"failCommands": ["insert"], "errorCode": 112, "namespace": "retries_shared.default-1@items"};
    let fail_point = bson::doc! {"configureFailPoint": "failCommand", "mode": {"times": 2}, "data": collide};
    site.app.mongo().await.database("admin").run_command(fail_point).await.unwrap();

    site.visitor().query("mutation @atomic { products_insert(item: {}) { _id } }").await.data();

    assert_eq!(site.visitor().query(INSERT).await.code(), "RATE_LIMITED");
    site.admin().query(INSERT).await.data();
}

#[tokio::test]
async fn a_sites_stuck_queries_hold_up_neither_its_gets_nor_its_neighbours_lists() {
    let mongod = allot_mongod::Mongod::temporary().await.unwrap();
    let flags = ["--max-site-slow-queries", "1", "--max-request-ms", "60000"];
    let app = TestApp::start_on(&format!("{}&maxPoolSize=10", mongod.uri_for("flood")), &flags).await;
    let (site, neighbour) = (stocked(&app, 1).await, stocked(&app, 1).await);
    let admin = app.mongo().await.database("admin");
    let stick = bson::doc! {"failCommands": ["aggregate"], "blockConnection": true, "blockTimeMS": 50_000, "namespace": "flood_shared.default-1@items"};
    let fail_point = bson::doc! {"configureFailPoint": "failCommand", "mode": "alwaysOn", "data": stick};
    admin.run_command(fail_point).await.unwrap();

    let count =
        |caller: crate::app::Caller| async move { caller.query("{ products_list { totalCount } }").await };
    let flood = Vec::from_iter((0..30).map(|_| tokio::spawn(count(site.admin()))));
    eventually("the flood has arrived", async || app.gauge("allot_running_requests").await >= 30.0).await;

    site.admin().query(r#"{ products_get(id: "p0") { _id } }"#).await.data();
    neighbour.admin().query("{ products_list { nodes { _id } } }").await.data();
    assert!(flood.iter().all(|query| !query.is_finished()));
}

#[tokio::test]
async fn events_define_no_metric_past_the_byte_quota() {
    let site = stocked(&TestApp::shared().await, 1).await;
    operate(&site, "updateSite(ID, limits: {bytes: 1}) { id }").await.data();

    let refused = site.admin().query_with(RECORD, json!({"events": [{"metric": "new"}]})).await;

    assert_eq!(refused.code(), "QUOTA_EXCEEDED");
    assert_eq!(site.admin().query("{ metrics { name } }").await.data()["metrics"], json!([{"name": "sale"}]));
}

#[tokio::test]
async fn writes_go_on_while_a_sites_usage_takes_long_to_measure() {
    let mongod = allot_mongod::Mongod::temporary().await.unwrap();
    let site =
        TestApp::start_on(&mongod.uri_for("slow"), &["--max-site-items", "100"]).await.site_with(SHOP).await;
    site.admin().query(INSERT).await.data();
    let stick = bson::doc! {"failCommands": ["aggregate"], "blockConnection": true, "blockTimeMS": 50_000, "namespace": "slow_shared.default-1@items"};
    let fail_point = bson::doc! {"configureFailPoint": "failCommand", "mode": "alwaysOn", "data": stick};
    site.app.mongo().await.database("admin").run_command(fail_point).await.unwrap();

    // For longer than a measurement is trusted when no other is under way.
    for _ in 0..10 {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        site.admin().query(INSERT).await.data();
    }
}

#[tokio::test]
async fn a_site_whose_definitions_are_at_their_limit_can_be_changed_and_removed() {
    let app = TestApp::start_with(&["--max-request-ms", "60000"]).await;
    let site = app.site().await;
    let catalog = app.mongo().await.database(&format!("{}_catalog", app.database));
    let (sites, id) = (catalog.collection::<bson::Document>("sites"), bson::doc! {"_id": &site.id});
    let record = sites.find_one(id.clone()).await.unwrap().unwrap();
    let used = record.get_document("definitions").unwrap().to_vec().unwrap().len();
    // An entry takes ten bytes besides its name.
    let padding = bson::doc! {"x".repeat((8 << 20) - used - 10): 1_i64};
    sites.update_one(id, bson::doc! {"$set": {"definitions.removedCollections": padding}}).await.unwrap();

    let define = r#"mutation { defineMetric(input: {name: "m"}) { name } }"#;
    assert_eq!(site.admin().query(define).await.code(), "LIMIT_EXCEEDED");
    operate(&site, "updateSite(ID, limits: {items: 3}) { id }").await.data();
    operate(&site, "removeSite(ID)").await.data();
}
