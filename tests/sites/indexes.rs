//! What a site gains on dedicated storage: more indexed fields, and custom indexes.

use allot_mongod::Mongod;
use itertools::Itertools;
use serde_json::{Value, json};

use super::backups::{backup, restore};
use super::shop::{move_to, show, try_to_move};
use crate::app::{Answer, Site, TestApp, eventually, unique};

const ORDERS: &str = r#"mutation { createCollection(input: {name: "orders", fields: [
    {name: "status", type: STRING}, {name: "total", type: INT}, {name: "tags", type: STRING, list: true}
]}) { name } }"#;
const BY_STATUS: &str = r#"keys: [{field: "status"}, {field: "total", direction: DESC}]"#;

async fn dedicated(app: &TestApp) -> Site {
    let site = app.site_with(ORDERS).await;
    move_to(&site, "storage: DEDICATED").await;
    site
}

async fn create_index(site: &Site, arguments: &str) -> Answer {
    let create = format!(
        r#"mutation {{ createIndex(site: "{}", collection: "orders", {arguments}) {{ name }} }}"#,
        site.id
    );
    site.app.operator().query(&create).await
}

async fn remove_index(site: &Site, name: &Value) -> Value {
    let remove =
        format!(r#"mutation {{ removeIndex(site: "{}", collection: "orders", name: {name}) }}"#, site.id);
    site.app.operator().query(&remove).await.data()["removeIndex"].take()
}

async fn insert(site: &Site, item: &str) -> Answer {
    site.admin().query(&format!("mutation {{ orders_insert(item: {{{item}}}) {{ _id }} }}")).await
}

async fn alter(site: &Site, changes: &str) -> Answer {
    site.admin()
        .query(&format!(
            r#"mutation {{ updateCollection(name: "orders", changes: {{{changes}}}) {{ name }} }}"#
        ))
        .await
}

/// The ids of the open orders, ten to a page.
async fn open_orders(site: &Site, direction: &str) -> Vec<String> {
    let page = r#"query($after: String, $direction: Direction) {
        orders_list(filter: {status: {eq: "open"}}, orderBy: [{total: $direction}], first: 10, after: $after) {
            nodes { _id } pageInfo { endCursor hasNextPage }
        }
    }"#;
    let (mut ids, mut after) = (Vec::new(), Value::Null);
    loop {
        let answer = site.admin().query_with(page, json!({"after": after, "direction": direction})).await;
        let list = answer.data()["orders_list"].take();
        ids.extend(
            list["nodes"].as_array().unwrap().iter().map(|node| node["_id"].as_str().unwrap().to_owned()),
        );
        after = list["pageInfo"]["endCursor"].clone();
        if list["pageInfo"]["hasNextPage"] == false {
            return ids;
        }
    }
}

#[tokio::test]
async fn with_a_compound_index_each_page_reads_little_more_than_itself_either_way() {
    let site = dedicated(&TestApp::start().await).await;
    let orders =
        (0..240).map(|n| (["open", "paid", "sent"][n % 3], (n % 7 > 0).then_some(n % 5), format!("o{n}")));
    let items =
        orders.clone().map(|(status, total, id)| json!({"_id": id, "status": status, "total": total}));
    let fill = "mutation($items: [Orders_Input!]!) { orders_insertMany(items: $items) { applied } }";
    site.admin().query_with(fill, json!({"items": items.collect_vec()})).await.data();
    let ascending = orders.filter(|order| order.0 == "open").sorted().map(|order| order.2).collect_vec();
    let most_read = async || {
        let paging = async {
            assert_eq!(open_orders(&site, "ASC").await, ascending);
            assert_eq!(open_orders(&site, "DESC").await, ascending.iter().rev().cloned().collect_vec());
        };
        let commands = site.app.commands_during(paging).await;
        commands.iter().filter_map(|command| command.get_i32("docsExamined").ok()).max().unwrap()
    };
    assert_eq!(most_read().await, 240);

    let name = create_index(&site, BY_STATUS).await.data()["createIndex"]["name"].take();

    let read = most_read().await;
    assert!(read < 30, "a page read {read} items");
    assert_eq!([remove_index(&site, &name).await, remove_index(&site, &name).await], [true, false]);
    assert_eq!(most_read().await, 240);
}

#[tokio::test]
async fn a_unique_index_holds_through_a_rename_a_move_and_a_backup_until_it_is_removed() {
    let second = Mongod::temporary().await.unwrap();
    let app = TestApp::start_with(&["--cluster", &format!("second={}", second.uri_for("far"))]).await;
    let site = dedicated(&app).await;
    let name =
        create_index(&site, &format!("{BY_STATUS}, unique: true")).await.data()["createIndex"]["name"].take();
    for item in [r#"status: "open", total: 1"#, r#"status: "open", total: 2"#, "total: 1", "total: 1"] {
        insert(&site, item).await.data();
    }

    alter(&site, r#"changeFields: [{name: "status", rename: "stage"}]"#).await.data();
    move_to(&site, r#"storage: DEDICATED, cluster: "second""#).await;
    let copy = app.site_named(&unique("copy"));
    assert!((200..300).contains(&restore(&copy, backup(&site).await).await.status));

    let keys = json!([{"field": "stage", "direction": "ASC"}, {"field": "total", "direction": "DESC"}]);
    for site in [&site, &copy] {
        let listed = show(site, "indexes { name collection unique keys { field direction } }").await;
        assert_eq!(
            listed["indexes"],
            json!([{"name": name, "collection": "orders", "unique": true, "keys": keys}])
        );
        let twin = insert(site, r#"stage: "open", total: 1"#).await;
        assert!(twin.code() == "ALREADY_EXISTS" && twin.message().contains("stage, total"), "{}", twin.text);
    }
    assert_eq!(try_to_move(&site, "storage: SHARED").await.code(), "LIMIT_EXCEEDED");
    remove_index(&site, &name).await;
    insert(&site, r#"stage: "open", total: 1"#).await.data();
    move_to(&site, "storage: SHARED").await;
}

#[tokio::test]
async fn an_index_that_is_refused_or_loses_a_field_leaves_nothing_behind() {
    let app = TestApp::start().await;
    assert_eq!(create_index(&app.site_with(ORDERS).await, BY_STATUS).await.code(), "BAD_INPUT");
    let site = dedicated(&app).await;
    let physical_indexes = async || {
        let mut count = 0;
        for shelf in app.physical_collections().await.iter().filter(|shelf| shelf.name().contains(&site.id)) {
            count += shelf.list_index_names().await.unwrap().len();
        }
        count
    };
    let before = physical_indexes().await;
    for _ in 0..2 {
        insert(&site.sandbox(), r#"status: "open", total: 1"#).await.data();
    }

    for keys in ["", r#"{field: "tags"}"#, r#"{field: "colour"}"#, r#"{field: "total"}, {field: "total"}"#] {
        assert_eq!(create_index(&site, &format!("keys: [{keys}]")).await.code(), "BAD_INPUT", "{keys}");
    }
    assert_eq!(create_index(&site, &format!("{BY_STATUS}, unique: true")).await.code(), "ALREADY_EXISTS");
    assert_eq!(physical_indexes().await, before);

    create_index(&site, BY_STATUS).await.data();
    assert_eq!(create_index(&site, BY_STATUS).await.code(), "ALREADY_EXISTS");
    alter(&site, r#"removeFields: ["total"]"#).await.data();
    assert_eq!(show(&site, "indexes { name }").await, json!({"indexes": []}));
    eventually("the index is dropped", async || physical_indexes().await == before).await;
}

#[tokio::test]
async fn only_a_dedicated_site_can_index_more_fields_than_a_pool_holds() {
    let site = TestApp::shared().await.site_with(ORDERS).await;
    let fields = (0..6).map(|n| format!(r#"{{name: "n{n}", type: INT, index: SORTED}}"#)).join(" ");
    let add = format!("addFields: [{fields}]");
    assert_eq!(alter(&site, &add).await.code(), "LIMIT_EXCEEDED");

    move_to(&site, "storage: DEDICATED").await;
    alter(&site, &add).await.data();

    for number in [2, 1] {
        insert(&site, &format!("n5: {number}")).await.data();
    }
    let sorted = site.admin().query("{ orders_list(orderBy: [{n5: ASC}]) { nodes { n5 } } }").await;
    assert_eq!(sorted.data()["orders_list"]["nodes"], json!([{"n5": 1}, {"n5": 2}]));
    assert_eq!(try_to_move(&site, "storage: SHARED").await.code(), "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn a_site_enters_a_pool_only_with_the_indexes_that_it_could_have_made_there() {
    let site = TestApp::shared().await.site().await;
    move_to(&site, "storage: DEDICATED").await;
    let fields = (0..5).map(|n| format!(r#"{{name: "n{n}", type: INT, index: SORTED}}"#)).join(" ");
    let create = format!(
        r#"mutation {{ createCollection(input: {{name: "orders", fields: [{fields}]}}) {{ name }} }}"#
    );
    site.admin().query(&create).await.data();

    let five = try_to_move(&site, "storage: SHARED").await;
    alter(&site, r#"addFields: [{name: "late", type: INT, index: SORTED}]"#).await.data();
    let six = try_to_move(&site, "storage: SHARED").await;

    assert_eq!([five.code(), six.code()], ["LIMIT_EXCEEDED"; 2]);
    assert!(five.message().contains("4 SORTED"), "{}", five.text);
    assert!(six.message().contains("orders.late"), "{}", six.text);
}

#[tokio::test]
async fn an_import_or_an_update_that_would_break_a_unique_index_writes_nothing() {
    let site = dedicated(&TestApp::start().await).await;
    create_index(&site, &format!("{BY_STATUS}, unique: true")).await.data();
    let status = |n| if n == 1_200 { "paid" } else { "open" };
    let total = |n| if n == 1_200 { 100 } else { n };
    crate::collections::fill(
        &site.admin(),
        "orders",
        2_400,
        |n| json!({"status": status(n), "total": total(n)}),
    )
    .await;
    let rows = (0..2_400).map(|n| format!("sent,{}\n", n % 2_399)).join("");
    let import = site
        .admin()
        .request(reqwest::Method::POST, "/collections/orders/import?append=true")
        .body(format!("status,total\n{rows}"));

    let updated =
        site.admin().query(r#"mutation { orders_updateMany(all: true, set: {status: "lost"}) }"#).await;
    let imported = Answer::to(import).await;

    let groups = site.admin().query(r#"{ orders_aggregate(groupBy: "status") { count } }"#).await;
    assert_eq!(groups.data()["orders_aggregate"], json!([{"count": 2_399}, {"count": 1}]));
    assert_eq!([updated.code(), imported.code()], ["ALREADY_EXISTS", "BAD_INPUT"]);
    let shift = site.admin().query("mutation { orders_updateMany(all: true, increment: {total: 1}) }").await;
    assert_eq!(shift.data()["orders_updateMany"], 2_400);
}

#[tokio::test]
async fn an_index_is_built_while_a_secondary_is_down() {
    let mut set = crate::faults::Members::start().await;
    let site = dedicated(&TestApp::start_on(&set.uri, &[]).await).await;
    insert(&site, "total: 1").await.data();
    let secondary = (set.primary().await + 1) % 3;
    set.members[secondary].kill();

    create_index(&site, BY_STATUS).await.data();

    alter(&site, r#"changeFields: {name: "total", index: UNIQUE}"#).await.data();
}
