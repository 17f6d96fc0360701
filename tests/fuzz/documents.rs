//! Documents and variables, through the guards, coercion, planning and MongoDB.

use rand::prelude::*;
use serde_json::{Value, json};

use super::{fuzz, music_shop, mutate};

fn seeds() -> Vec<(&'static str, Value)> {
    let album = json!({
        "title": "Blue", "price": "9.99", "plays": "12", "stars": 4, "length": 36.2, "live": false, "tags": ["folk"],
        "released": "1971-06-22", "heard": "2020-01-01T10:00:00+01:00", "notes": {"a": [1, {"b": null}]}, "sequel": "2",
    });
    let filter = json!({
        "_or": [{"title": {"contains": "é"}}, {"_not": {"price": {"gte": "1", "notIn": ["2"]}}}],
        "sequel": {"tags": {"hasAll": ["a"]}}, "notes": {"path": ["a"], "ne": 1}, "heard": {"isNull": true},
    });
    let event = json!({"metric": "plays", "user": "ann", "value": "1.5", "count": 2, "at": "2024-03-31T01:30:00Z", "segments": {"by": "x", "on": 1}});
    vec![
        (
            r#"query Shelf($filter: Albums_Filter, $first: Int = 3, $order: [Albums_Order!], $skip: Boolean! = false) {
                albums_list(filter: $filter, orderBy: $order, first: $first, offset: 1, search: "tude") {
                    totalCount edges { cursor node { ...Album } } pageInfo @skip(if: $skip) { hasNextPage endCursor }
                }
            }
            fragment Album on Albums_Item { _id _owner title price plays notes ... on Albums_Item { sequel { title } } }"#,
            json!({"filter": filter, "first": 2, "order": [{"price": "DESC"}, {"title": "ASC"}]}),
        ),
        (
            r#"query($id: ID!) { one: albums_get(id: $id) { __typename stars length live released heard tags
                prequels(last: 2, filter: {stars: {ne: 3}, released: {isNull: true}}) { totalCount nodes { _revision } } } }"#,
            json!({"id": "1"}),
        ),
        (
            r#"query($by: [String!], $field: String!) { albums_aggregate(groupBy: $by, first: 5, having: [{by: COUNT, is: {gt: 0}}],
                orderBy: [{by: SUM, field: "price", direction: DESC}]) { key count sum(field: $field) avg(field: "stars") max(field: "title") } }"#,
            json!({"by": ["tags"], "field": "price"}),
        ),
        (
            r#"mutation($album: Albums_Input!) { albums_insert(item: $album) { _id price notes heard }
                albums_removeMany(filter: {_id: {notIn: ["0", "1", "2", "3", "4", "5"]}}) }"#,
            json!({"album": album}),
        ),
        (
            r#"mutation($set: Albums_Patch, $by: Albums_Numbers) @atomic { albums_update(id: "3", set: $set, if: {_revision: {gte: 1}}) { title }
                again: albums_update(id: "3", increment: $by, pull: {tags: ["folk"]}) { plays price stars length tags } }"#,
            json!({"set": album, "by": {"price": "0.1", "plays": 1, "stars": -1, "length": 0.5}}),
        ),
        (
            r#"mutation($albums: [Albums_Input!]!) { albums_saveMany(items: $albums, atomic: false) { applied ids rejected { code } } }"#,
            json!({"albums": [{"_id": "4", "title": "Court", "_createdDate": "1974-01-17T00:00:00Z"}, {"_id": "5", "_owner": "ann"}]}),
        ),
        (
            r#"mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded rejected { index message } } }"#,
            json!({"events": [event]}),
        ),
        (
            r#"query($from: Date, $to: Date, $where: Segments) { metric(name: "plays", from: $from, to: $to, where: $where) {
                total { count sum users } series(interval: WEEK) { label start avg } previous { from }
                breakdown(segment: "on", first: 3, offset: 0, orderBy: SUM) { rows { value count } } }
                recent: metric(name: "plays", lastDays: 2) { series(interval: HOUR) { count } } }"#,
            json!({"from": "2024-03-01", "to": "2024-04-02", "where": {"by": "x"}}),
        ),
        (
            r#"query($name: String!) { __type(name: $name) { kind fields { name type { ofType { name } } } } site { id }
                collection(name: "albums") @include(if: true) { fields { name } } }"#,
            json!({"name": "Albums_Item"}),
        ),
    ]
}

#[tokio::test]
async fn no_document_or_variable_makes_the_server_fail() {
    let (site, seeds) = (music_shop().await, seeds());
    for (document, variables) in &seeds {
        site.admin().query_with(&mutate::tokens(document).join(" "), variables.clone()).await.data();
    }
    let vocabulary: Vec<_> = seeds.iter().flat_map(|(document, _)| mutate::tokens(document)).collect();

    fuzz(&site, 500, async |random| {
        let (document, variables) = seeds.choose(random).unwrap();
        let (mut tokens, mut variables) = (mutate::tokens(document), variables.clone());
        for _ in 0..random.random_range(1..=3) {
            match random.random() {
                true => mutate::document(&mut tokens, &vocabulary, random),
                false => mutate::json(
                    variables.as_object_mut().unwrap().values_mut().choose(random).unwrap(),
                    random,
                ),
            }
        }
        let mut document = tokens.join(" ").into_bytes();
        if random.random_ratio(1, 20) {
            mutate::bytes(&mut document, random);
        }
        let document = String::from_utf8_lossy(&document);
        let caller = if random.random_ratio(1, 6) { site.member("ann") } else { site.admin() };
        (format!("{document}\n{variables}"), caller.query_with(&document, variables).await)
    })
    .await;
}
