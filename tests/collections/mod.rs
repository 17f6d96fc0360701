//! Collections, as a frontend uses them.

mod bulk;
mod changes;
mod chinook;
mod collations;
mod definitions;
mod digits;
mod field_rules;
mod filters;
mod grants;
mod guides;
pub mod history;
mod indexes;
mod keys;
mod measures;
mod model;
mod nodes;
mod on_remove;
mod permissions;
mod publishing;
mod querying;
mod random_grants;
mod random_queries;
mod random_removals;
mod random_restores;
mod references;
mod relations;
mod retries;
mod schema;
mod search;
mod secrets;
mod upserts;
mod writing;

use serde_json::{Value, json};

use crate::app::{Answer, Caller, Site, TestApp};

/// A site of the shared app, with one collection `things`.
pub async fn things(fields: &str, permissions: &str) -> Site {
    TestApp::shared().await.site_with(&define("things", fields, permissions)).await
}

pub fn define(name: &str, fields: &str, permissions: &str) -> String {
    let input = format!(r#"{{name: "{name}", fields: [{fields}], permissions: {{{permissions}}}}}"#);
    format!("mutation {{ createCollection(input: {input}) {{ name }} }}")
}

/// Changes the definition of `things`.
pub async fn alter(admin: &Caller, changes: &str) -> Answer {
    admin
        .query(&format!(
            r#"mutation {{ updateCollection(name: "things", changes: {{{changes}}}) {{ name }} }}"#
        ))
        .await
}

/// Saves items, all of which must be taken.
pub async fn save(admin: &Caller, collection: &str, items: impl Into<Value>) {
    let input = format!("{}{}_Input", collection[..1].to_uppercase(), &collection[1..]);
    let save = format!(
        "mutation($items: [{input}!]!) {{ {collection}_saveMany(items: $items) {{ rejected {{ message }} }} }}"
    );
    let saved = only(admin.query_with(&save, json!({"items": items.into()})).await.data());
    assert_eq!(saved["rejected"], json!([]));
}

/// Saves `count` items, which have their numbers as ids.
pub async fn fill(admin: &Caller, collection: &str, count: usize, item: impl Fn(usize) -> Value) {
    for first in (0..count).step_by(250) {
        let numbered = (first..count.min(first + 250)).map(|n| {
            let mut item = item(n);
            item["_id"] = format!("{n:05}").into();
            item
        });
        save(admin, collection, Vec::from_iter(numbered)).await;
    }
}

/// How many of `things` match a filter.
async fn count(caller: &Caller, filter: &str) -> Value {
    ask(caller, &format!("{{ things_list(filter: {{{filter}}}) {{ totalCount }} }}")).await["totalCount"]
        .take()
}

/// The value of an operation's one root field, which must have no errors.
pub async fn ask(caller: &Caller, query: &str) -> Value {
    only(caller.query(query).await.data())
}

/// The ids that `things_list` gives for these arguments, in the order of the ids, as one string.
async fn found(caller: &Caller, arguments: &str) -> String {
    listed(caller, &format!("orderBy: {{_id: ASC}}, {arguments}")).await
}

/// As [`found`], in the list's own order.
async fn listed(caller: &Caller, arguments: &str) -> String {
    let list = format!("{{ things_list({arguments}) {{ nodes {{ _id }} }} }}");
    ids(&ask(caller, &list).await).join(" ")
}

fn ids(connection: &Value) -> Vec<String> {
    let nodes = connection["nodes"].as_array().unwrap();
    nodes.iter().map(|node| node["_id"].as_str().unwrap().to_owned()).collect()
}

fn only(data: Value) -> Value {
    itertools::Itertools::exactly_one(data.as_object().unwrap().values()).unwrap().clone()
}
