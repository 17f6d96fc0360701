//! Inserts, updates, removals, bulk writes and transactions.

use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::{ask, define, found, only, save, things};
use crate::app::{Answer, Site, TestApp};

const STOCK: &str = r#"{name: "name", type: STRING, required: true, max: "5"}
    {name: "sku", type: STRING, index: UNIQUE} {name: "stock", type: INT, min: "0", default: 10}
    {name: "price", type: DECIMAL} {name: "tags", type: STRING, list: true}"#;

async fn on_two_servers() -> [Site; 2] {
    let app = TestApp::shared().await;
    let site = app.site_with(&define("things", STOCK, "read: ANYONE, insert: MEMBER, update: MEMBER")).await;
    [site.on(&app.another().await), site]
}

/// How many answers had each code, with "ok" for none.
fn outcomes(answers: &[Answer]) -> Vec<(&str, usize)> {
    let codes = answers.iter().map(|answer| if answer.is_ok() { "ok" } else { answer.code() });
    codes.counts().into_iter().sorted().collect()
}

#[tokio::test]
async fn an_update_changes_only_what_it_names() {
    let admin = things(STOCK, "").await.admin();
    admin.insert("things", json!({"_id": "a", "name": "pen", "sku": "p", "tags": ["x", "y", "x"]})).await;

    let update = r#"mutation($name: String, $sku: String) { things_update(id: "a", set: {name: $name, sku: $sku},
        increment: {price: 0.1}, append: {tags: "z"}, pull: {tags: ["x"]}) { name sku stock price tags _revision } }"#;
    let mut last = json!(null);
    for _ in 0..3 {
        last = only(admin.query_with(update, json!({"sku": null})).await.data());
    }

    let tags = ["y", "z", "z", "z"];
    assert_eq!(
        last,
        json!({"name": "pen", "sku": null, "stock": 10, "price": "0.3", "tags": tags, "_revision": 4})
    );
}

#[tokio::test]
async fn pull_takes_out_equal_values_however_they_are_spelled() {
    let admin = things(r#"{name: "j", type: JSON, list: true}"#, "").await.admin();
    save(&admin, "things", json!([{"_id": "a", "j": [{"a": 1, "b": 2}, 1.0, "1"]}])).await;

    let pull = r#"mutation { things_update(id: "a", pull: {j: [{b: 2, a: 1}, 1]}) { j } }"#;

    assert_eq!(ask(&admin, pull).await, json!({"j": ["1"]}));
}

#[tokio::test]
async fn a_save_replaces_the_fields_and_keeps_the_history() {
    let admin = things(STOCK, "").await.admin();
    let born = "2020-01-01T00:00:00.000Z";
    admin
        .insert(
            "things",
            json!({"_id": "a", "name": "pen", "sku": "p", "_owner": "ann", "_createdDate": born}),
        )
        .await;

    let save = r#"mutation { things_save(item: {_id: "a", name: "ink"}) { name sku _owner _createdDate _revision } }"#;

    let expected = json!({"name": "ink", "sku": null, "_owner": "ann", "_createdDate": born, "_revision": 2});
    assert_eq!(ask(&admin, save).await, expected);
}

#[tokio::test]
async fn a_bad_write_names_its_fault_and_stores_nothing() {
    let admin = things(STOCK, "").await.admin();
    save(
        &admin,
        "things",
        json!([{"_id": "a", "name": "pen", "sku": "p"}, {"_id": "b", "name": "ink", "stock": 0}]),
    )
    .await;

    for (write, code, named) in [
        (r#"insert(item: {name: "pencil"}) { _id }"#, "BAD_INPUT", "things.name"),
        (r#"insert(item: {name: "x", price: "1,5"}) { _id }"#, "BAD_INPUT", "things.price"),
        (r#"insert(item: {name: "x", _id: "a"}) { _id }"#, "ALREADY_EXISTS", "_id"),
        (r#"insert(item: {name: "x", sku: "p"}) { _id }"#, "ALREADY_EXISTS", "sku"),
        (r#"update(id: "b", set: {sku: "p"}) { _id }"#, "ALREADY_EXISTS", "sku"),
        (r#"update(id: "a", set: {name: null}) { _id }"#, "BAD_INPUT", "required"),
        (r#"update(id: "a", increment: {stock: 2147483647}) { _id }"#, "BAD_INPUT", "stock"),
        (r#"update(id: "z", set: {stock: 1}) { _id }"#, "NOT_FOUND", "z"),
        (r#"update(id: "a", set: {stock: 1}, if: {_revision: {eq: 2}}) { _id }"#, "CONFLICT", "if"),
        (r#"remove(id: "a", if: {stock: {eq: 0}}) { _id }"#, "CONFLICT", "if"),
        (r#"remove(id: "a", if: {}) { _id }"#, "BAD_INPUT", "empty"),
        ("updateMany(all: true, increment: {stock: -1})", "BAD_INPUT", "min"),
        (r#"updateMany(all: true, set: {sku: "q"})"#, "ALREADY_EXISTS", "sku"),
        ("removeMany(filter: {tags: {hasAll: []}})", "BAD_INPUT", "empty"),
        ("removeMany", "BAD_INPUT", "all: true"),
        ("removeMany(filter: {_or: [{}, {stock: {eq: 0}}]})", "BAD_INPUT", "empty"),
    ] {
        let answer = admin.query(&format!("mutation {{ things_{write} }}")).await;
        assert!(answer.code() == code && answer.message().contains(named), "{write}: {answer:?}");
    }
    for filter in ["{sku: {eq: $e}}", "{sku: {eq: $e}, stock: {gte: 0}}", "{sku: {eq: $e, isNull: false}}"] {
        let answer =
            admin.query(&format!("mutation($e: String) {{ things_removeMany(filter: {filter}) }}")).await;
        assert!(answer.code() == "BAD_INPUT" && answer.message().contains("$e"), "{answer:?}");
    }
    assert_eq!(found(&admin, "").await, "a b");
    assert_eq!(found(&admin, "filter: {_revision: {eq: 1}}").await, "a b");
}

#[tokio::test]
async fn writes_of_many_touch_the_matching_items() {
    let admin = things(STOCK, "").await.admin();
    save(&admin, "things", Vec::from_iter((0..4).map(|at| json!({"_id": at, "name": "x", "stock": at}))))
        .await;

    assert_eq!(
        ask(&admin, "mutation { things_updateMany(filter: {stock: {gte: 2}}, increment: {stock: 5}) }").await,
        2
    );
    assert_eq!(ask(&admin, "mutation { things_removeMany(filter: {stock: {in: [0, 8]}}) }").await, 2);

    assert_eq!(found(&admin, "").await, "1 2");
    assert_eq!(ask(&admin, "mutation { things_remove(id: 2) { stock } }").await, json!({"stock": 7}));
    assert_eq!(ask(&admin, "mutation { things_remove(id: 2) { stock } }").await, json!(null));
}

#[tokio::test]
async fn a_bulk_write_rejects_each_item_alone_unless_it_is_atomic() {
    let admin = things(STOCK, "").await.admin();
    let insert = "mutation($items: [Things_Input!]!, $atomic: Boolean) {
        things_insertMany(items: $items, atomic: $atomic) { applied ids rejected { index code } } }";
    let items = json!([{"_id": "a", "name": "x"}, {"_id": "a", "name": "y"}, {"_id": "b", "name": "z"}]);
    let rejected = json!([{"index": 1, "code": "ALREADY_EXISTS"}]);

    let none = only(admin.query_with(insert, json!({"items": items, "atomic": true})).await.data());
    assert_eq!(none, json!({"applied": 0, "ids": [null, null, null], "rejected": rejected}));
    assert_eq!(found(&admin, "").await, "");

    let some = only(admin.query_with(insert, json!({"items": items})).await.data());
    assert_eq!(some, json!({"applied": 2, "ids": ["a", null, "b"], "rejected": rejected}));
}

#[tokio::test]
async fn an_increment_stores_no_decimal_that_could_not_be_saved_again() {
    let admin = things(STOCK, "").await.admin();
    admin.insert("things", json!({"_id": "a", "name": "pen", "price": "9e308"})).await;

    let answer =
        admin.query(r#"mutation { things_update(id: "a", increment: {price: "9e308"}) { _id } }"#).await;

    assert_eq!(answer.code(), "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn a_mutations_type_name_is_answered_beside_a_failure() {
    let admin = things(STOCK, "").await.admin();
    for directive in ["", "@atomic"] {
        let fields = r#"a: __typename things_insert(item: {name: "too long"}) { _id } b: __typename"#;

        let answer = admin.query(&format!("mutation {directive} {{ {fields} }}")).await;

        assert_eq!(answer.codes(), ["BAD_INPUT"]);
        assert_eq!(answer.body["data"], json!({"a": "Mutation", "things_insert": null, "b": "Mutation"}));
    }
}

#[tokio::test]
async fn no_field_runs_after_a_failure_and_atomic_undoes_those_before() {
    let admin = things(STOCK, "").await.admin();
    admin.query(&define("orders", r#"{name: "of", type: REFERENCE, references: "things"}"#, "")).await.data();
    admin.insert("things", json!({"_id": "a", "name": "pen"})).await;
    let buy = |directive: &str, count: i32| {
        format!(
            r#"mutation {directive} {{ first: orders_insert(item: {{of: "a"}}) {{ _revision }}
                things_update(id: "a", increment: {{stock: -{count}}}) {{ stock }}
                last: orders_insert(item: {{of: "a"}}) {{ of {{ stock }} }} }}"#
        )
    };
    let orders = async || ask(&admin, "{ orders_list { totalCount } }").await["totalCount"].clone();

    let undone = admin.query(&buy("@atomic", 11)).await;
    assert_eq!(undone.codes(), ["ABORTED", "BAD_INPUT", "ABORTED"]);
    assert_eq!(undone.body["data"], json!({"first": null, "things_update": null, "last": null}));
    assert_eq!(orders().await, 0);

    assert_eq!(admin.query(&buy("", 11)).await.codes(), ["BAD_INPUT", "ABORTED"]);
    assert_eq!(orders().await, 1);

    assert_eq!(admin.query(&buy("@atomic", 4)).await.data()["last"], json!({"of": {"stock": 6}}));
    let bulk = r#"mutation @atomic { orders_removeMany(all: true)
        things_insertMany(items: [{name: "ink"}, {name: "too long"}]) { applied } }"#;
    assert_eq!(admin.query(bulk).await.codes(), ["ABORTED", "BAD_INPUT"]);
    assert_eq!((orders().await, found(&admin, "").await), (json!(3), "a".to_owned()));
    assert_eq!(
        admin.query(r#"mutation @atomic { removeCollection(name: "orders") }"#).await.code(),
        "BAD_INPUT"
    );
}

#[tokio::test]
async fn rules_hold_under_concurrent_writers_on_two_servers() {
    let sites = on_two_servers().await;
    let all_at_once = async |count: usize, mutation: &str| {
        let send = async |at: usize| sites[at % 2].member(&format!("m{at}")).query(mutation).await;
        join_all((0..count).map(send)).await
    };
    save(&sites[0].admin(), "things", json!([{"_id": "a", "name": "pen"}, {"_id": "b", "name": "ink"}]))
        .await;
    things(STOCK, "").await.admin().insert("things", json!({"name": "x", "sku": "one"})).await;

    let inserts =
        all_at_once(20, r#"mutation { things_insert(item: {name: "x", sku: "one"}) { _id } }"#).await;
    assert_eq!(outcomes(&inserts), [("ALREADY_EXISTS", 19), ("ok", 1)]);

    let sales =
        all_at_once(50, r#"mutation { things_update(id: "a", increment: {stock: -1}) { stock } }"#).await;
    assert_eq!(outcomes(&sales), [("BAD_INPUT", 40), ("ok", 10)]);
    assert_eq!(found(&sites[0].admin(), "filter: {stock: {eq: 0}}").await, "a");

    let transfer = r#"mutation @atomic { to: things_update(id: "a", increment: {stock: 2}) { _id }
        from: things_update(id: "b", increment: {stock: -2}) { _id } }"#;
    assert_eq!(outcomes(&all_at_once(8, transfer).await), [("ABORTED", 3), ("ok", 5)]);
    assert_eq!(ask(&sites[1].admin(), r#"{ things_get(id: "a") { stock } }"#).await, json!({"stock": 10}));
}

#[tokio::test]
async fn an_item_that_mongodb_refuses_fails_no_other_insert() {
    let app = TestApp::start().await;
    let admin = app.site_with(&define("things", r#"{name: "n", type: INT}"#, "")).await.admin();
    admin.insert("things", json!({"n": 100})).await;
    let (namespace, _) = app.stored(bson::doc! {"f.k1": 100}).await.remove(0);
    let (database, collection) = namespace.split_once('.').unwrap();
    let refuse_sevens = bson::doc! {"collMod": collection, "validator": {"f.k1": {"$ne": 7}}};
    app.mongo().await.database(database).run_command(refuse_sevens).await.unwrap();

    let insert = "mutation($n: Int) { things_insert(item: {n: $n}) { _id } }";
    let answers = join_all((0..100).map(|n| admin.query_with(insert, json!({"n": n % 10})))).await;

    assert_eq!(outcomes(&answers), [("INTERNAL", 10), ("ok", 90)]);
    assert_eq!(ask(&admin, "{ things_list { totalCount } }").await, json!({"totalCount": 91}));
}
