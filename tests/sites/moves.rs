//! A site moves while it serves, and nobody notices.

use allot_mongod::Mongod;
use serde_json::json;

use super::shop::{
    self, RECORD, contents, move_to, operate, reaches, sales, show, start_move, stocked, try_to_move,
    whereabouts,
};
use super::traffic::Traffic;
use crate::app::{TestApp, eventually};

#[tokio::test]
async fn a_tour_of_all_kinds_of_storage_fails_no_write_and_loses_none() {
    let second = Mongod::temporary().await.unwrap();
    let cluster = format!("second={}", second.uri_for("far"));
    let app =
        TestApp::start_with(&["--cluster", &cluster, "--fold-delay-ms", "50", "--max-request-ms", "60000"])
            .await;
    let site = stocked(&app, 100).await;
    let traffic = Traffic::start(&[site.clone(), site.on(&app.another().await)]).await;

    for (to, placement) in [
        ("storage: DEDICATED", json!({"storage": "DEDICATED", "cluster": "default", "pool": null})),
        (
            r#"storage: DEDICATED, cluster: "second""#,
            json!({"storage": "DEDICATED", "cluster": "second", "pool": null}),
        ),
        ("storage: SHARED", json!({"storage": "SHARED", "cluster": "second", "pool": "second-1"})),
        (
            r#"storage: SHARED, pool: "default-1""#,
            json!({"storage": "SHARED", "cluster": "default", "pool": "default-1"}),
        ),
        ("storage: SHARED", json!({"storage": "SHARED", "cluster": "default", "pool": "default-2"})),
    ] {
        let moved = move_to(&site, to).await;
        assert!(moved["copied"].as_u64() > Some(100) && moved["copied"] == moved["total"], "{moved}");
        assert!(moved["pauseMs"].is_u64(), "{moved}");
        let shown = show(&site, "placement { storage cluster pool } relocation { id }").await;
        assert_eq!(shown, json!({"placement": placement, "relocation": null}));
        traffic.flows().await;
    }

    let ledger = traffic.stop().await;
    assert_eq!(ledger.failures, [""; 0]);
    ledger.assert_matches(&site).await;
    assert!(whereabouts(&site).await.iter().all(|place| place.contains(".default-2@")));
}

#[tokio::test]
async fn a_move_takes_unfolded_events_their_ids_and_unique_indexes_and_leaves_the_neighbours() {
    let app = TestApp::start_with(&["--fold-delay-ms", "600000"]).await;
    let (site, neighbour) = (stocked(&app, 30).await, stocked(&app, 20).await);
    let before = (contents(&site).await, contents(&neighbour).await);

    move_to(&site, "storage: DEDICATED").await;

    assert_eq!((contents(&site).await, contents(&neighbour).await), before);
    let places = whereabouts(&site).await;
    let names: Vec<_> = places.iter().map(|place| place.split_once(&site.id).unwrap().1).collect();
    assert_eq!(names, ["@dev@products", "@inbox", "@public@brands", "@public@products"]);
    let again = site.admin().query_with(RECORD, sales(9..11)).await;
    assert_eq!(again.data()["recordEvents"], json!({"recorded": 1, "duplicates": 1}));
    let twin = site.admin().query(r#"mutation { products_insert(item: {code: "c3"}) { _id } }"#).await;
    assert_eq!(twin.code(), "ALREADY_EXISTS");
}

#[tokio::test]
async fn what_is_defined_during_a_move_arrives_with_its_indexes() {
    let site = stocked(&TestApp::shared().await, 1100).await;
    let id = start_move(&site, "storage: DEDICATED").await;

    let mut collections = 0;
    while collections == 0 || shop::relocation(&site.app, &id).await["state"] != "DONE" && collections < 8 {
        let fields = r#"[{name: "code", type: INT, index: UNIQUE}]"#;
        let create = format!(
            r#"mutation {{ createCollection(input: {{name: "c{collections}", fields: {fields}}}) {{ name }} }}"#
        );
        site.admin().query(&create).await.data();
        site.admin().insert(&format!("c{collections}"), json!({"code": 1})).await;
        collections += 1;
    }
    reaches(&site.app, &id, &["DONE"]).await;

    for number in 0..collections {
        let twin = site
            .admin()
            .query(&format!("mutation {{ c{number}_insert(item: {{code: 1}}) {{ _id }} }}"))
            .await;
        assert_eq!(twin.code(), "ALREADY_EXISTS");
    }
}

#[tokio::test]
async fn a_cancelled_move_leaves_the_site_where_it_was_and_no_copy() {
    let site = stocked(&TestApp::start().await, 1100).await;
    let before = contents(&site).await;
    let id = start_move(&site, "storage: DEDICATED").await;
    assert_eq!(show(&site, "relocation { id }").await["relocation"]["id"], id);
    assert_eq!(try_to_move(&site, "storage: SHARED").await.code(), "CONFLICT");
    eventually("the copy has begun", async || {
        site.app.databases().await.iter().any(|database| database.name().contains("dedicated"))
    })
    .await;

    let cancelled = operate(&site, &format!(r#"cancelRelocation(id: "{id}") {{ state }}"#)).await;

    assert_eq!(cancelled.data()["cancelRelocation"]["state"], "CANCELLED");
    assert_eq!(
        show(&site, "placement { storage } relocation { id }").await,
        json!({"placement": {"storage": "SHARED"}, "relocation": null})
    );
    assert_eq!(contents(&site).await, before);
    let catalog = site.app.mongo().await.database(&format!("{}_catalog", site.app.database));
    let owes_nothing = bson::doc! {"_id": &site.id, "jobs": []};
    eventually("the copy is erased", async || {
        catalog.collection::<bson::Document>("sites").find_one(owes_nothing.clone()).await.unwrap().is_some()
    })
    .await;
    assert!(site.app.physical_collections().await.iter().all(|shelf| !shelf.name().contains(&site.id)));

    let id = start_move(&site, "storage: DEDICATED").await;
    reaches(&site.app, &id, &["DONE"]).await;
    assert_eq!(
        operate(&site, &format!(r#"cancelRelocation(id: "{id}") {{ state }}"#)).await.code(),
        "CONFLICT"
    );
    assert_eq!(contents(&site).await, before);
}

#[tokio::test]
async fn a_subscription_ends_with_a_move_and_can_be_made_again() {
    let site = stocked(&TestApp::shared().await, 1).await;
    let mut socket = site.admin().socket().await;
    let mut subscribe = async || {
        socket.subscribe("subscription { products_changes { itemId } }").await;
        socket.subscribe("{ site { id } }").await;
        socket.data().await;
        assert_eq!(socket.receive().await["type"], "complete");
    };
    subscribe().await;

    move_to(&site, "storage: DEDICATED").await;

    let ending = socket.receive().await.to_string();
    assert!(ending.to_lowercase().contains("subscribe again"), "{ending}");
    let mut socket = site.admin().socket().await;
    socket.subscribe("subscription { products_changes { itemId } }").await;
    let heard = tokio::spawn(async move { socket.data().await });
    eventually("a change is heard", async || {
        site.admin()
            .query(r#"mutation { products_update(id: "p0", increment: {stock: 1}) { _id } }"#)
            .await
            .data();
        heard.is_finished()
    })
    .await;
    assert_eq!(heard.await.unwrap(), json!({"products_changes": {"itemId": "p0"}}));
}

#[tokio::test]
async fn a_destination_that_makes_no_sense_is_refused() {
    let app = TestApp::shared().await;
    let site = app.site().await;
    let pool = show(&site, "placement { pool }").await["placement"]["pool"].take();
    for (to, cause) in [
        (r#"storage: SHARED, cluster: "moon""#, "no cluster \"moon\""),
        (r#"storage: SHARED, pool: "deep""#, "no pool \"deep\""),
        (&format!("storage: SHARED, pool: {pool}"), "already"),
        (&format!("storage: DEDICATED, pool: {pool}"), "has no pool"),
    ] {
        let answer = try_to_move(&site, to).await;
        assert!(answer.code() == "BAD_INPUT" && answer.message().contains(cause), "{to}: {}", answer.text);
    }
    assert_eq!(try_to_move(&app.site_named("nobody"), "storage: DEDICATED").await.code(), "SITE_NOT_FOUND");
    assert_eq!(operate(&site, r#"cancelRelocation(id: "none") { id }"#).await.code(), "NOT_FOUND");
}

#[tokio::test]
async fn a_mutation_sees_its_own_writes_while_its_site_moves() {
    let site = stocked(&TestApp::start().await, 5).await;
    let (admin, is_moving) = (site.admin(), std::cell::Cell::new(true));
    let twice = "mutation($i: ID!) {
        a: products_insert(item: {_id: $i}) { _id } b: products_updateMany(filter: {_id: {eq: $i}}, set: {stock: 2})
        c: products_updateMany(filter: {_id: {eq: $i}, stock: {eq: 2}}, set: {stock: 3})
    }";
    let write = async || {
        while is_moving.get() {
            let counts = admin.query_with(twice, json!({"i": crate::app::unique("p")})).await.data();
            assert_eq!([&counts["b"], &counts["c"]], [1, 1]);
        }
    };
    let moves = async {
        for to in ["storage: DEDICATED", "storage: SHARED"].repeat(2) {
            move_to(&site, to).await;
        }
        is_moving.set(false);
    };

    tokio::join!(futures::future::join_all((0..4).map(|_| write())), moves);
}
