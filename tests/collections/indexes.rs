//! What MongoDB does for a request, as its profiler tells: how many commands, and how many index keys.

use bson::{Document, doc};
use futures::TryStreamExt;
use serde_json::json;

use super::{ask, define, save};
use crate::app::{Caller, TestApp};

const FIELDS: &str = r#"{name: "n", type: INT, index: SORTED}
    {name: "parent", type: REFERENCE, references: "things", reverse: "children"}"#;
const ITEMS: i32 = 200_000;

/// (commands, index keys examined)
async fn cost(app: &TestApp, caller: &Caller, query: &str) -> (usize, i64) {
    let mut commands = app.commands_during(ask(caller, query)).await;
    commands.retain(|command| command.get_document("command").unwrap().to_string().contains("\"things\""));
    let keys = |command: &Document| command.get_i32("keysExamined").map_or(0, i64::from);
    (commands.len(), commands.iter().map(keys).sum())
}

#[tokio::test]
async fn commands_grow_with_a_querys_levels_and_not_with_its_items() {
    let app = TestApp::start().await;
    let admin = app.site_with(&define("things", FIELDS, "")).await.admin();
    save(&admin, "things", Vec::from_iter((0..300).map(|at| json!({"_id": at, "n": at, "parent": at / 3}))))
        .await;
    let list = |selection: &str| {
        format!("{{ things_list(first: 50, orderBy: {{n: ASC}}) {{ nodes {selection} }} }}")
    };

    assert_eq!(cost(&app, &admin, &list("{ parent { n } }")).await.0, 2);
    assert_eq!(cost(&app, &admin, &list("{ children(first: 2) { nodes { n } } }")).await.0, 2);
    assert_eq!(cost(&app, &admin, &list("{ children { totalCount nodes { parent { n } } } }")).await.0, 4);
}

#[tokio::test]
async fn a_page_examines_about_as_many_keys_as_it_returns() {
    let app = TestApp::start().await;
    let definition = define("things", FIELDS, "read: ANYONE, visible: {n: {ne: -1}}");
    let (large, small) = (app.site_with(&definition).await, app.site_with(&definition).await);
    save(&small.admin(), "things", Vec::from_iter((0..100).map(|at| json!({"n": at, "parent": "0"})))).await;
    large.admin().insert("things", json!({"_id": "0", "n": 0, "parent": "0"})).await;
    multiply(&app, &large.id).await;
    assert_eq!(ask(&large.admin(), "{ things_list { totalCount } }").await["totalCount"], ITEMS);

    for caller in [large.admin(), large.visitor(), small.visitor()] {
        for order in ["[]", "{n: ASC}", "{n: DESC}", "{_id: ASC}"] {
            let page = |paging: &str| {
                format!("{{ things_list(orderBy: {order}, {paging}) {{ edges {{ cursor }} }} }}")
            };
            let near_the_end = &ask(&caller, &page("last: 21")).await["edges"][0]["cursor"];
            for paging in ["first: 20", "last: 20", &format!("first: 20, after: {near_the_end}")] {
                let (commands, keys) = cost(&app, &caller, &page(paging)).await;
                assert!(
                    commands == 1 && (20..=26).contains(&keys),
                    "{order} {paging}: {commands} commands, {keys} keys"
                );
            }
        }
    }
    let filters = [
        "n: {gte: 7, lt: 12}",
        "n: {lte: 4}",
        "n: {in: [1, 2]}",
        "n: {eq: 3}",
        r#"parent: {_id: {eq: "0"}}"#,
    ];
    for filter in filters {
        let page = format!("{{ things_list(filter: {{{filter}}}, first: 5) {{ nodes {{ n }} }} }}");
        let (_, keys) = cost(&app, &large.visitor(), &page).await;
        assert!((1..=12).contains(&keys), "{filter}: {keys} keys");
    }
    let reverse =
        "{ things_list(first: 10, orderBy: {n: ASC}) { nodes { children(first: 5) { nodes { n } } } } }";
    let (_, keys) = cost(&app, &large.visitor(), reverse).await;
    assert!((60..=100).contains(&keys), "{keys} keys for 10 items and 50 of their 200,000 children");
}

/// Has MongoDB copy a site's one item, which is quicker than sending 200,000.
async fn multiply(app: &TestApp, site: &str) {
    let (namespace, _) = app.stored(doc! {"_id.site": site}).await.swap_remove(0);
    let (database, pool) = namespace.split_once('.').unwrap();
    let parent = doc! {"$toString": {"$mod": ["$n", 10]}};
    let pipeline = [
        doc! {"$match": {"_id.site": site}},
        doc! {"$limit": 1},
        doc! {"$set": {"n": {"$range": [1, ITEMS]}}},
        doc! {"$unwind": "$n"},
        doc! {"$set": {
            "_id._id": {"$toString": "$n"}, "_createdDate": {"$add": ["$_createdDate", "$n"]},
            "f": {"k1": "$n", "k2": &parent}, "s0": "$n", "r": [{"k": 2, "v": &parent}],
        }},
        doc! {"$unset": "n"},
        doc! {"$merge": {"into": pool, "whenMatched": "fail"}},
    ];
    let pool = app.mongo().await.database(database).collection::<Document>(pool);
    pool.aggregate(pipeline).await.unwrap().try_collect::<Vec<_>>().await.unwrap();
}
