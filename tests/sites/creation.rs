//! Creating and listing sites, from nothing and from templates.

use itertools::Itertools;
use serde_json::{Value, json};

use super::shop::{contents, show, stocked};
use crate::app::{Answer, TestApp, docs, unique};

pub async fn create_sites(app: &TestApp, inputs: Value) -> Answer {
    let create = "mutation($inputs: [SiteInput!]!) { createSites(inputs: $inputs) { applied ids rejected { index code message } } }";
    app.operator().query_with(create, json!({"inputs": inputs})).await
}

#[tokio::test]
async fn each_site_of_a_batch_is_created_or_rejected_alone() {
    let app = TestApp::shared().await;
    let (taken, new) = (app.site().await.id, unique("site"));
    let refused = [
        (json!({"id": new}), "ALREADY_EXISTS", &*new),
        (json!({"id": taken}), "ALREADY_EXISTS", &*taken),
        (json!({"id": ""}), "BAD_INPUT", "1 to 64"),
        (json!({"id": "a@b"}), "BAD_INPUT", "a@b"),
        (json!({"id": "a~2"}), "BAD_INPUT", "a~2"),
        (json!({"id": "x".repeat(65)}), "BAD_INPUT", "1 to 64"),
        (json!({"id": "a", "timeZone": "Mars/Olympus"}), "BAD_INPUT", "Mars/Olympus"),
        (json!({"id": "a", "cluster": "moon"}), "BAD_INPUT", "moon"),
        (json!({"id": "a", "template": "nobody"}), "SITE_NOT_FOUND", "template"),
        (json!({"id": "a", "templateItems": ["notes"]}), "BAD_INPUT", "needs a template"),
        (json!({"id": "a", "template": taken, "templateItems": ["notes"]}), "NOT_FOUND", "notes"),
        (json!({"id": "a", "limits": {"requestsPerSecond": 0}}), "BAD_INPUT", "requestsPerSecond"),
    ];
    let good = json!({"id": new, "timeZone": "asia/tehran", "limits": {"items": 7}});
    let inputs = [good].into_iter().chain(refused.iter().map(|(input, ..)| input.clone())).collect();

    let result = create_sites(&app, inputs).await.data()["createSites"].take();

    assert_eq!(
        (&result["applied"], &result["ids"][0], &result["ids"][1]),
        (&json!(1), &json!(new), &json!(null))
    );
    for (index, (input, code, cause)) in refused.iter().enumerate() {
        let rejection = &result["rejected"][index];
        assert_eq!((&rejection["index"], &rejection["code"]), (&json!(index + 1), &json!(code)), "{input}");
        assert!(rejection["message"].as_str().unwrap().contains(cause), "{rejection}");
    }
    let shown = show(&app.site_named(&new), "timeZone suspended limits { items bytes }").await;
    assert_eq!(
        shown,
        json!({"timeZone": "Asia/Tehran", "suspended": false, "limits": {"items": 7, "bytes": null}})
    );
    assert_eq!(show(&app.site_named("a"), "id").await, json!(null));
}

#[tokio::test]
async fn of_twenty_creations_under_one_id_one_wins() {
    let (app, id) = (TestApp::shared().await, unique("site"));
    let attempts = futures::future::join_all((0..20).map(|_| create_sites(&app, json!([{"id": id}])))).await;
    let outcomes =
        attempts.iter().map(|answer| answer.data()["createSites"]["rejected"][0]["code"].to_string());
    assert_eq!(outcomes.counts(), [("null".into(), 1), ("\"ALREADY_EXISTS\"".into(), 19)].into());
}

#[tokio::test]
async fn a_template_gives_definitions_and_the_live_items_that_are_asked_for() {
    let app = TestApp::shared().await;
    let template = stocked(&app, 3).await;
    let original = contents(&template).await;

    let bare = contents(&app.site_from(json!({"template": template.id})).await).await;
    let site = app.site_from(json!({"template": template.id, "templateItems": ["products", "brands"]})).await;
    let furnished = contents(&site).await;

    assert_eq!(bare[0]["collections"], original[0]["collections"]);
    assert_eq!(bare[0]["products_list"]["totalCount"], 0);
    for list in ["products_list", "byCode", "brands_list"] {
        assert_eq!(furnished[0][list], original[0][list]);
    }
    assert_eq!(furnished[0]["metric"]["total"]["count"], 0);
    assert_eq!(furnished[1]["products_list"]["totalCount"], 0);
    site.admin()
        .query(r#"mutation { products_remove(id: "p1") { _id } removeCollection(name: "products") }"#)
        .await
        .data();
    assert_eq!(contents(&template).await, original);
}

#[tokio::test]
async fn too_many_copies_from_a_template_are_refused_at_once() {
    let app = TestApp::start_with(&["--max-template-items", "5"]).await;
    let template = stocked(&app, 3).await.id;
    let input = |id| json!({"id": id, "template": template, "templateItems": ["products"]});

    let two = create_sites(&app, json!([input("a"), input("b")])).await.data();
    let one = create_sites(&app, json!([input("a")])).await.data();

    assert_eq!(two["createSites"]["rejected"][1]["code"], "LIMIT_EXCEEDED");
    assert_eq!(one["createSites"]["applied"], 1);

    let spelled_otherwise =
        json!({"id": "d", "template": template, "templateItems": ["products", "products"]});
    let mixed = create_sites(&app, json!([input("c"), spelled_otherwise])).await.data();
    assert_eq!(mixed["createSites"]["rejected"][0]["code"], "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn sites_are_listed_a_page_at_a_time() {
    let app = TestApp::start().await;
    create_sites(&app, json!([{"id": "c"}, {"id": "a"}, {"id": "b"}])).await.data();
    let list = async |arguments: &str| {
        let query = format!(
            "{{ sites({arguments}) {{ nodes {{ id }} totalCount pageInfo {{ hasNextPage endCursor }} }} }}"
        );
        app.operator().query(&query).await
    };

    let first = list("first: 2").await.data()["sites"].take();
    let rest = list(&format!("after: {}", first["pageInfo"]["endCursor"])).await.data()["sites"].take();

    assert_eq!((&first["nodes"], &first["totalCount"]), (&json!([{"id": "a"}, {"id": "b"}]), &json!(3)));
    assert_eq!(
        (&first["pageInfo"]["hasNextPage"], &rest["pageInfo"]["hasNextPage"]),
        (&json!(true), &json!(false))
    );
    assert_eq!(rest["nodes"], json!([{"id": "c"}]));
    assert_eq!(list(r#"pool: "default-1""#).await.data()["sites"]["totalCount"], 3);
    assert_eq!(list(r#"cluster: "other""#).await.data()["sites"]["totalCount"], 0);
    assert_eq!(list("first: 1001").await.code(), "LIMIT_EXCEEDED");
    assert_eq!(list("first: -1").await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn the_examples_of_the_docs_work() {
    let app = TestApp::start().await;
    let site = app.site_from(json!({"id": "shop"})).await;
    site.admin().query(super::shop::SHOP).await.data();
    docs::run_examples("docs/operator.md", &site).await;
}
