//! Writes that would get in each other's way.

use bson::doc;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::{INSERT, Street};
use crate::app::{Site, TestApp, eventually};
use crate::collections::save;

const ORDER: &str = "mutation($first: ID!, $second: ID!) @atomic {
    first: notes_update(id: $first, increment: {n: 1}) { _id }
    second: notes_update(id: $second, increment: {n: 1}) { _id }
}";

async fn stock(site: &Site) {
    save(&site.admin(), "notes", (0..3).map(|id| json!({"_id": id, "n": 0})).collect_vec()).await;
}

/// Sixty buyers each order two of three products, in every order, and the stock is then exact.
async fn buy(servers: &[Site]) {
    stock(&servers[0]).await;
    let pairs = (0..3).permutations(2).cycle().take(60).zip(servers.iter().cycle());
    let order = async |(pair, site): (Vec<u8>, &Site)| {
        site.admin().query_with(ORDER, json!({"first": pair[0], "second": pair[1]})).await.data()
    };

    join_all(pairs.map(order)).await;

    let stock = servers[0].admin().query("{ notes_list { nodes { n } } }").await.data();
    assert_eq!(stock["notes_list"]["nodes"], json!([{"n": 40}, {"n": 40}, {"n": 40}]));
}

#[tokio::test]
async fn buyers_on_one_server_never_collide() {
    let street = Street::with(&[]).await;

    let commands = street.app.commands_during(buy(std::slice::from_ref(&street.site))).await;

    let reads = commands.iter().filter_map(|entry| entry.get_document("command").ok());
    assert_eq!(
        reads.filter(|command| command.contains_key("find") && command.contains_key("txnNumber")).count(),
        120
    );
}

#[tokio::test]
async fn buyers_on_two_servers_all_get_their_turn() {
    let street = Street::with(&["--max-request-ms", "60000"]).await;

    buy(&[street.site.clone(), street.site.on(&street.app.another().await)]).await;
}

#[tokio::test]
async fn time_in_the_queue_for_an_item_does_not_count_towards_the_time_limit() {
    let (app, _mongod) = TestApp::alone(&["--max-request-ms", "3000"]).await;
    let street = Street::on(app).await;
    let admin = street.site.admin();
    stock(&street.site).await;
    street
        .app
        .sabotage(Some(doc! {"failCommands": ["bulkWrite"], "blockConnection": true, "blockTimeMS": 200}))
        .await;

    let orders = join_all((0..10).map(|_| admin.query_with(ORDER, json!({"first": 0, "second": 1})))).await;

    orders.iter().for_each(|order| drop(order.data()));
}

#[tokio::test]
async fn an_item_with_very_many_references_waits_with_its_sites_queries_and_shares_no_command() {
    let (app, _mongod) =
        TestApp::alone(&["--max-site-slow-queries", "1", "--max-request-ms", "120000"]).await;
    let street = Street::on(app).await;
    let stick = doc! {"failCommands": ["aggregate"], "blockConnection": true, "blockTimeMS": 100_000, "namespace": "allot_shared.default-1@items"};
    street.app.sabotage(Some(stick)).await;
    let ask = |query, variables| {
        let admin = street.site.admin();
        tokio::spawn(async move { admin.try_query_with(query, variables).await })
    };
    let _counts = [(); 4].map(|()| ask("{ notes_list { totalCount } }", json!({})));
    eventually("the counts have begun", async || street.budget("used", "queries").await >= 48.0).await;

    let costly = ask(INSERT, json!({"item": {"about": (0..2000).map(|n| n.to_string()).collect_vec()}}));

    eventually("it has arrived", async || street.budget("used", "requests").await == 5.0).await;
    street.assert_others_are_served().await;
    assert!(!costly.is_finished());
}

#[tokio::test]
async fn items_with_very_many_references_are_stored_or_rejected_each_alone() {
    let admin = Street::on(TestApp::shared().await).await.site.admin();
    let insert = async |ids: &[&str]| {
        let about = (0..2000).map(|n| n.to_string()).collect_vec();
        let items = ids.iter().map(|id| json!({"_id": id, "about": about})).collect_vec();
        let query = "mutation($items: [Notes_Input!]!) { notes_insertMany(items: $items) { applied } }";
        admin.query_with(query, json!({"items": items})).await.data()["notes_insertMany"]["applied"].take()
    };

    assert_eq!([insert(&["a", "b"]).await, insert(&["c", "a", "d"]).await], [2, 2]);

    let stored = admin.query(r#"{ notes_list(filter: {about: {_id: {eq: "1999"}}}) { totalCount } }"#).await;
    assert_eq!(stored.data()["notes_list"]["totalCount"], 4);
}
