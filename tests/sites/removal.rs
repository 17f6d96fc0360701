//! A removed site leaves nothing behind, and its successor inherits nothing.

use bson::doc;
use serde_json::json;

use super::shop::{SHOP, contents, move_to, operate, show, start_move, stocked};
use crate::app::{Site, TestApp, eventually};

/// Every physical collection whose name or documents mention the site.
async fn traces(site: &Site) -> Vec<String> {
    let shelves = site.app.physical_collections().await.into_iter().map(|shelf| shelf.name().to_owned());
    let documents =
        site.app.stored_anywhere(doc! {}).await.into_iter().map(|(place, found)| format!("{place} {found}"));
    shelves.chain(documents).filter(|trace| trace.contains(&site.id)).collect()
}

#[tokio::test]
async fn nothing_is_left_of_a_shared_a_dedicated_or_a_moving_site() {
    let app = TestApp::start_with(&["--fold-delay-ms", "0"]).await;
    let (shared, dedicated, moving) =
        (stocked(&app, 5).await, stocked(&app, 5).await, stocked(&app, 1100).await);
    let neighbour =
        app.site_from(json!({"id": "neighbour", "template": shared.id, "templateItems": ["products"]})).await;
    let (before, other) = (contents(&neighbour).await, app.another().await);
    move_to(&dedicated, "storage: DEDICATED").await;
    start_move(&moving, "storage: DEDICATED").await;

    for site in [moving, shared, dedicated] {
        site.on(&other).admin().query("{ site { id } }").await.data();
        assert_eq!(operate(&site, "removeSite(ID)").await.data()["removeSite"], true);

        assert_eq!(site.on(&other).admin().query("{ site { id } }").await.code(), "SITE_NOT_FOUND");
        assert_eq!(show(&site, "id").await, json!(null));
        eventually("no trace is left", async || traces(&site).await.is_empty()).await;
        assert_eq!(operate(&site, "removeSite(ID)").await.data()["removeSite"], false);
    }
    assert_eq!(contents(&neighbour).await, before);
}

#[tokio::test]
async fn a_successor_starts_empty_and_refuses_the_old_tokens() {
    let app = TestApp::shared().await;
    let site = stocked(&app, 5).await;
    for _ in 0..2 {
        let (old, undated) = (site.admin(), site.claiming(json!({"iat": null})));
        operate(&site, "removeSite(ID)").await.data();

        app.site_from(json!({"id": site.id})).await;

        assert_eq!(old.query("{ site { id } }").await.code(), "UNAUTHENTICATED");
        assert_eq!(undated.query("{ site { id } }").await.code(), "UNAUTHENTICATED");
        site.admin().query(SHOP).await.data();
        let live = contents(&site).await[0].take();
        assert_eq!(
            (&live["products_list"]["totalCount"], &live["metric"]["total"]["count"]),
            (&json!(0), &json!(0))
        );
        site.admin().insert("products", json!({"code": "c1"})).await;
    }
}
