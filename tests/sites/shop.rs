//! A site with a little of everything, and what an operator does to it.

use std::collections::BTreeSet;
use std::ops::Range;

use bson::doc;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::app::{Answer, Site, TestApp, eventually};

pub const SHOP: &str = r#"mutation {
    brands: createCollection(input: {name: "brands", fields: [{name: "name", type: STRING}]}) { name }
    products: createCollection(input: {name: "products", permissions: {read: ANYONE, insert: ANYONE}, fields: [
        {name: "code", type: STRING, index: UNIQUE}
        {name: "stock", type: INT, index: SORTED}
        {name: "brand", type: REFERENCE, references: "brands", reverse: "products"}
    ]}) { name }
    defineMetric(input: {name: "sale", segments: ["country"], usersBy: ["country"]}) { name }
}"#;
pub const RECORD: &str =
    "mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded duplicates } }";

/// A shop with products in both databases, and ten sales.
pub async fn stocked(app: &TestApp, products: usize) -> Site {
    let site = app.site_with(SHOP).await;
    site.admin().insert("brands", json!({"_id": "acme", "name": "Acme"})).await;
    site.sandbox().admin().insert("products", json!({"_id": "draft", "code": "c0"})).await;
    add_products(&site, 0..products).await;
    site.admin().query_with(RECORD, sales(0..10)).await.data();
    site
}

pub async fn add_products(site: &Site, numbers: Range<usize>) {
    let insert = "mutation($items: [Products_Input!]!) { products_insertMany(items: $items) { applied } }";
    for numbers in numbers.collect_vec().chunks(250) {
        let product =
            |n| json!({"_id": format!("p{n}"), "code": format!("c{n}"), "stock": n, "brand": "acme"});
        let items = numbers.iter().map(product).collect_vec();
        let answer = site.admin().query_with(insert, json!({"items": items})).await;
        assert_eq!(answer.data()["products_insertMany"]["applied"], numbers.len());
    }
}

/// Sales with ids, to four users in two countries.
pub fn sales(numbers: Range<usize>) -> Value {
    let country = |n: usize| ["LT", "PT"][n % 2];
    let sale = |n| json!({"metric": "sale", "id": format!("s{n}"), "user": format!("u{}", n % 4), "value": "0.1", "segments": {"country": country(n)}});
    json!({"events": numbers.map(sale).collect_vec()})
}

/// All that a shop's admins can see of it, read through each kind of index.
pub async fn contents(site: &Site) -> Value {
    let everything = r#"{
        collections { name fields { name type index } }
        products_list(first: 1000, orderBy: [{stock: DESC}]) {
            totalCount nodes { _id _createdDate _updatedDate _revision _owner code stock brand { name } }
        }
        byCode: products_list(filter: {code: {eq: "c0"}}) { nodes { _id } }
        brands_list { nodes { name products { totalCount } } }
        metric(name: "sale") { total { count sum users } breakdown(segment: "country") { rows { value count users } } }
    }"#;
    json!([
        site.admin().query(everything).await.data(),
        site.sandbox().admin().query(everything).await.data()
    ])
}

/// Some fields of the site, as the operator sees it.
pub async fn show(site: &Site, fields: &str) -> Value {
    site.app.operator().query(&format!(r#"{{ site(id: "{}") {{ {fields} }} }}"#, site.id)).await.data()["site"].take()
}

/// Runs an operator's mutation, in which `ID` stands for the site's id.
pub async fn operate(site: &Site, field: &str) -> Answer {
    site.app
        .operator()
        .query(&format!("mutation {{ {} }}", field.replace("(ID", &format!("(id: \"{}\"", site.id))))
        .await
}

pub async fn try_to_move(site: &Site, to: &str) -> Answer {
    operate(site, &format!("relocateSite(ID, to: {{{to}}}) {{ id }}")).await
}

/// Gives the relocation's id.
pub async fn start_move(site: &Site, to: &str) -> String {
    try_to_move(site, to).await.data()["relocateSite"]["id"].as_str().unwrap().to_owned()
}

pub async fn relocation(app: &TestApp, id: &str) -> Value {
    let query = "query($id: ID!) { relocation(id: $id) { state copied total pauseMs error to { storage cluster pool } } }";
    app.operator().query_with(query, json!({"id": id})).await.data()["relocation"].take()
}

/// Waits until a move is in one of some states, which it must not end without.
pub async fn reaches(app: &TestApp, id: &str, states: &[&str]) -> Value {
    let mut seen = relocation(app, id).await;
    while !states.contains(&seen["state"].as_str().unwrap()) {
        let state = seen["state"].clone();
        assert!(state != "DONE" && state != "CANCELLED" && state != "FAILED", "it ended as {seen}");
        eventually(&format!("the move is past {state}"), async || {
            seen = relocation(app, id).await;
            seen["state"] != state
        })
        .await;
    }
    seen
}

pub async fn move_to(site: &Site, to: &str) -> Value {
    reaches(&site.app, &start_move(site, to).await, &["DONE"]).await
}

/// The physical collections that hold some of the site's items, splits or inbox documents.
pub async fn whereabouts(site: &Site) -> BTreeSet<String> {
    let of_site = doc! {"$or": [{"_id.site": &site.id}, {"_id": {"$regex": format!("^{}@", site.id)}}]};
    site.app
        .stored(of_site)
        .await
        .into_iter()
        .map(|(place, _)| place)
        .filter(|place| !place.contains("_catalog."))
        .collect()
}
