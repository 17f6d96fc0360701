//! A cluster that is down harms only its own sites.

use allot_mongod::Mongod;
use serde_json::json;

use super::shop::{SHOP, contents, move_to, operate, reaches, show, start_move, stocked, try_to_move};
use crate::app::{TestApp, eventually};

#[tokio::test]
async fn the_other_sites_go_on_and_its_own_come_back() {
    let mut second = Mongod::temporary().await.unwrap();
    let cluster = format!("second={}", second.uri_for("far"));
    let app = TestApp::start_with(&["--cluster", &cluster, "--max-request-ms", "3000"]).await;
    let (near, far) = (stocked(&app, 3).await, app.site_from(json!({"cluster": "second"})).await);
    far.admin().query(SHOP).await.data();
    far.admin().insert("products", json!({"_id": "kept"})).await;
    let (before, get) = (contents(&near).await, r#"{ products_get(id: "kept") { _id } }"#);

    second.kill();

    let refused = far.admin().query(get).await;
    assert!(
        ["UNAVAILABLE", "TIMEOUT"].contains(&refused.code()) && !refused.text.contains("127.0.0.1"),
        "{}",
        refused.text
    );
    assert_eq!(try_to_move(&near, r#"storage: DEDICATED, cluster: "second""#).await.code(), "UNAVAILABLE");
    move_to(&near, "storage: DEDICATED").await;
    let newcomer = app.another().await;
    assert_eq!(contents(&near.on(&newcomer)).await, before);
    newcomer.site_with(SHOP).await.admin().insert("products", json!({"code": "new"})).await;

    second.restart().await.unwrap();
    eventually("the site is back", async || far.admin().query(get).await.is_ok()).await;
    assert_eq!(far.admin().query(get).await.data(), json!({"products_get": {"_id": "kept"}}));
}

#[tokio::test]
async fn a_move_to_a_cluster_that_goes_down_fails_and_the_site_stays() {
    let mut second = Mongod::temporary().await.unwrap();
    let app = TestApp::start_with(&[
        "--cluster",
        &format!("second={}&serverSelectionTimeoutMS=1000", second.uri_for("far")),
    ])
    .await;
    let site = stocked(&app, 3).await;
    app.site_from(json!({"cluster": "second"})).await;
    let before = contents(&site).await;

    second.kill();
    let id = start_move(&site, r#"storage: SHARED, cluster: "second""#).await;

    assert!(reaches(&app, &id, &["FAILED"]).await["error"].as_str().unwrap().contains("cannot be reached"));
    assert_eq!(show(&site, "placement { cluster }").await["placement"]["cluster"], "default");
    assert_eq!(contents(&site).await, before);
    site.admin().insert("products", json!({"code": "new"})).await;
    assert_eq!(operate(&site, "removeSite(ID)").await.data()["removeSite"], true);
}
