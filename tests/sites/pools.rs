//! New sites go to the least used pool, and a pool closes before it is full.

use itertools::Itertools;
use serde_json::{Value, json};

use super::creation::create_sites;
use super::shop::show;
use crate::app::{TestApp, eventually};

async fn pools(app: &TestApp) -> Vec<Value> {
    app.operator().query("{ pools { name sites bytes open } }").await.data()["pools"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn sites_created_at_once_on_two_servers_spread_evenly() {
    let app = TestApp::start_with(&["--open-pools", "3"]).await;
    let servers = [app.clone(), app.another().await];

    futures::future::join_all((0..30).map(|n| servers[n % 2].site())).await;
    create_sites(&app, (0..300).map(|n| json!({"id": format!("bulk{n}")})).collect()).await.data();

    let counts = pools(&app).await.iter().map(|pool| pool["sites"].as_u64().unwrap()).collect_vec();
    assert_eq!((counts.len(), counts.iter().sum::<u64>()), (3, 330));
    assert!(counts.iter().all(|count| (105..=115).contains(count)), "{counts:?}");
}

#[tokio::test]
async fn a_pool_closes_when_its_sites_grow_and_another_opens() {
    let app = TestApp::start_with(&["--max-pool-bytes", "6000000"]).await;
    let notes = r#"mutation { createCollection(input: {name: "notes", fields: [{name: "text", type: STRING}]}) { name } }"#;
    let large = app.site_with(notes).await;
    assert_eq!(show(&app.site().await, "placement { pool }").await["placement"]["pool"], "default-1");

    let insert = "mutation($text: String) { notes_insert(item: {text: $text}) { _id } }";
    for _ in 0..8 {
        large.admin().query_with(insert, json!({"text": "x".repeat(400_000)})).await.data();
    }
    eventually("the pool closes", async || pools(&app).await[0]["open"] == false).await;

    assert_eq!(show(&app.site().await, "placement { pool }").await["placement"]["pool"], "default-2");
    assert!((2_500_000..6_000_000).contains(&pools(&app).await[0]["bytes"].as_u64().unwrap()));
    large.admin().insert("notes", json!({"text": "a closed pool still serves its sites"})).await;
}

#[tokio::test]
async fn a_burst_of_empty_sites_does_not_all_land_in_one_pool() {
    let app = TestApp::start_with(&["--max-pool-bytes", "10000000"]).await;

    create_sites(&app, (0..60).map(|n| json!({"id": format!("bulk{n}")})).collect()).await.data();

    let counts = pools(&app).await.iter().map(|pool| pool["sites"].as_u64().unwrap()).collect_vec();
    assert_eq!(counts, [20, 20, 20]);
}
