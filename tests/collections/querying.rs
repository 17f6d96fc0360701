//! Filters, order, paging, references and groups.

use serde_json::{Value, json};

use super::{ask, define, found, ids, only, save, things};
use crate::app::TestApp;

#[tokio::test]
async fn every_type_comes_back_as_it_was_stored() {
    let types = ["STRING", "INT", "BIGINT", "FLOAT", "DECIMAL", "BOOLEAN", "DATE", "DATETIME", "JSON"];
    let fields = types.map(|kind| format!(r#"{{name: "{}", type: {kind}}}"#, kind.to_lowercase())).join(" ");
    let admin = things(&fields, "").await.admin();
    let item = json!({
        "_id": "$where.a\0b", "string": "a\0\"$b\" 🐑", "int": -2147483648, "bigint": "9007199254740993",
        "float": 0.1, "decimal": "1234567890123456789.012345678", "boolean": false, "date": "2024-02-29",
        "datetime": "2026-03-15T14:10:00.000Z",
        "json": {"$serde_json::private::RawValue": "[", "a.b": {"$gt": [1, null, 2.5]}, "__proto__": "", "\0%24": 1},
    });
    save(&admin, "things", [item.clone()]).await;

    let get =
        format!("query($id: ID!) {{ things_get(id: $id) {{ _id {} }} }}", types.join(" ").to_lowercase());
    assert_eq!(only(admin.query_with(&get, json!({"id": item["_id"]})).await.data()), item);

    let literals =
        r#"bigint: 9007199254740993, decimal: 0.10000000000000000001, datetime: "2026-03-15T16:10:00+02:00""#;
    let insert = format!("mutation {{ things_insert(item: {{{literals}}}) {{ bigint decimal datetime }} }}");
    let exact = json!({"bigint": "9007199254740993", "decimal": "0.10000000000000000001", "datetime": item["datetime"]});
    assert_eq!(ask(&admin, &insert).await, exact);
}

#[tokio::test]
async fn each_operator_finds_what_the_manual_says() {
    let fields = r#"{name: "s", type: STRING} {name: "n", type: INT} {name: "b", type: BOOLEAN}
        {name: "tags", type: STRING, list: true} {name: "j", type: JSON}"#;
    let admin = things(fields, "").await.admin();
    let items = json!([
        {"_id": "a", "s": "", "n": 0, "b": false, "tags": [], "j": {"x": {"y.z": 1}}},
        {"_id": "b", "s": "+1 (555) Café", "n": 1, "b": true, "tags": ["red", "blue"], "j": {"x": {"y.z": 2.5}}},
        {"_id": "c", "s": "ÉCOLE .* ПРИВЕТ", "n": 2, "tags": ["red"], "j": "text"},
        {"_id": "d"},
    ]);
    save(&admin, "things", items).await;

    for (filter, expected) in [
        (r#"s: {eq: ""}"#, "a"),
        ("n: {eq: 0}", "a"),
        ("b: {eq: false}", "a"),
        ("b: {ne: false}", "b c d"),
        (r#"s: {contains: "+1 (5"}"#, "b"),
        (r#"s: {contains: ".*"}"#, "c"),
        (r#"s: {contains: "é"}"#, "b c"),
        (r#"s: {startsWith: "é"}"#, "c"),
        (r#"s: {endsWith: "привет"}"#, "c"),
        (r#"s: {eq: "+1 (555) café"}"#, ""),
        ("n: {gt: 0, lte: 1}", "b"),
        ("n: {lt: 1}", "a"),
        ("n: {in: []}", ""),
        ("n: {notIn: [1, 2]}", "a d"),
        ("n: {isNull: true}", "d"),
        ("_or: []", ""),
        ("_or: [{}, {n: {eq: 2}}]", "c"),
        ("_not: {}", "a b c d"),
        ("_not: {n: {gte: 1}}", "a d"),
        (r#"tags: {eq: "red"}"#, "b c"),
        (r#"tags: {ne: "blue"}"#, "a c d"),
        (r#"tags: {hasAll: ["blue", "red"]}"#, "b"),
        (r#"j: {path: ["x", "y.z"], gt: 1}"#, "b"),
        (r#"j: {eq: "text"}"#, "c"),
        (r#"_id: {gt: "b"}, _revision: {eq: 1}"#, "c d"),
    ] {
        assert_eq!(found(&admin, &format!("filter: {{{filter}}}")).await, expected, "{filter}");
    }
    assert_eq!(found(&admin, r#"search: "CAFÉ blu""#).await, "b");
    let unset = "query($n: Int) { things_list(filter: {_not: {n: {eq: $n}}}) { totalCount } }";
    assert_eq!(ask(&admin, unset).await, json!({"totalCount": 4}));
    let null = admin.query("{ things_list(filter: {n: {eq: null}}) { totalCount } }").await;
    assert!(null.code() == "BAD_INPUT" && null.message().contains("isNull"), "{null:?}");
}

#[tokio::test]
async fn paging_returns_each_item_once_through_ties_nulls_and_inserts() {
    for index in ["NONE", "SORTED"] {
        let fields = format!(r#"{{name: "a", type: INT, index: {index}}} {{name: "b", type: INT}}"#);
        let admin = things(&fields, "").await.admin();
        let keys = |at: i32| ((at % 4 > 0).then_some(at % 4), (at % 3 > 0).then_some(at % 3));
        let item = |at: i32| json!({"_id": format!("{at:02}"), "a": keys(at).0, "b": keys(at).1});
        save(&admin, "things", Vec::from_iter((0..20).map(item))).await;
        let mut expected = Vec::from_iter(0..20);
        expected.sort_by_key(|&at| (keys(at).0, std::cmp::Reverse((keys(at).1, at))));

        for (size, from, more, end) in [
            ("first", "after", "hasNextPage", "endCursor"),
            ("last", "before", "hasPreviousPage", "startCursor"),
        ] {
            let query = format!(
                "query($c: String) {{ things_list(orderBy: [{{a: ASC}}, {{b: DESC}}], {size}: 3, {from}: $c) {{
                    nodes {{ _id }} pageInfo {{ more: {more} end: {end} }} }} }}"
            );
            let (mut pages, mut info) = (Vec::new(), json!({"more": true}));
            while info["more"] == true {
                let page = only(admin.query_with(&query, json!({"c": info["end"]})).await.data());
                pages.insert(if size == "first" { pages.len() } else { 0 }, ids(&page));
                info = page["pageInfo"].clone();
                admin.insert("things", json!({"a": pages.len() % 4})).await;
            }
            let originals = Vec::from_iter(pages.concat().iter().filter_map(|id| id.parse::<i32>().ok()));
            assert_eq!(originals, expected, "{index} {size}");
        }
    }
}

#[tokio::test]
async fn bad_paging_is_refused_by_name() {
    let admin = things(r#"{name: "a", type: INT}"#, "").await.admin();
    admin.insert("things", json!({"a": 1})).await;
    let cursor = &ask(&admin, "{ things_list { edges { cursor } } }").await["edges"][0]["cursor"];

    for (arguments, code, named) in [
        (&*format!("after: {cursor}, orderBy: {{a: ASC}}"), "BAD_INPUT", "cursor"),
        (r#"after: "nonsense""#, "BAD_INPUT", "cursor"),
        ("first: -1", "BAD_INPUT", "first"),
        ("first: 1, last: 1", "BAD_INPUT", "last"),
        ("first: 1001", "LIMIT_EXCEEDED", "1000"),
        ("orderBy: {a: ASC, _id: ASC}", "BAD_INPUT", "orderBy"),
    ] {
        let answer = admin.query(&format!("{{ things_list({arguments}) {{ nodes {{ a }} }} }}")).await;
        assert!(answer.code() == code && answer.message().contains(named), "{arguments}: {answer:?}");
        assert_eq!(answer.body["data"], json!({"things_list": null}));
    }
}

const FAMILY: &str = r#"{name: "age", type: INT}
    {name: "parent", type: REFERENCE, references: "things", reverse: "children"}
    {name: "friends", type: REFERENCE, references: "things", list: true, reverse: "fans"}"#;

#[tokio::test]
async fn references_are_followed_and_filtered_both_ways() {
    let admin = things(FAMILY, "").await.admin();
    let items = json!([
        {"_id": "a", "age": 70, "friends": ["c", "gone", "b"]},
        {"_id": "b", "age": 40, "parent": "a", "friends": ["c"]},
        {"_id": "c", "age": 45, "parent": "a"},
        {"_id": "d", "age": 9, "parent": "b"},
        {"_id": "e", "parent": "gone"},
    ]);
    save(&admin, "things", items).await;

    let tree = r#"{ things_get(id: "a") { friends { _id fans { totalCount } }
        children(orderBy: {age: DESC}, first: 1) { totalCount pageInfo { hasNextPage } nodes { _id parent { age } } } } }"#;
    let expected = json!({
        "friends": [{"_id": "c", "fans": {"totalCount": 2}}, {"_id": "b", "fans": {"totalCount": 1}}],
        "children": {"totalCount": 2, "pageInfo": {"hasNextPage": true}, "nodes": [{"_id": "c", "parent": {"age": 70}}]},
    });
    assert_eq!(ask(&admin, tree).await, expected);
    assert_eq!(ask(&admin, r#"{ things_get(id: "e") { parent { _id } } }"#).await, json!({"parent": null}));
    for (filter, expected) in [
        ("parent: {age: {gt: 50}}", "b c"),
        ("parent: {parent: {age: {eq: 70}}}", "d"),
        ("friends: {age: {eq: 45}}", "a b"),
        ("parent: {_id: {isNull: true}}", "a"),
        (r#"parent: {_id: {eq: "gone"}}"#, "e"),
        ("_not: {parent: {age: {gt: 50}}}", "a d e"),
    ] {
        assert_eq!(found(&admin, &format!("filter: {{{filter}}}")).await, expected, "{filter}");
    }
}

#[tokio::test]
async fn groups_are_measured_filtered_and_ordered() {
    let fields = r#"{name: "tags", type: STRING, list: true} {name: "price", type: DECIMAL} {name: "day", type: DATE}"#;
    let admin = things(fields, "").await.admin();
    let everything = r#"{ things_aggregate { key count sum(field: "price") avg(field: "price") } }"#;
    assert_eq!(ask(&admin, everything).await[0]["count"], 0);
    let items = json!([
        {"tags": ["x", "y"], "price": "0.1", "day": "2026-01-02"},
        {"tags": ["x"], "price": "0.2", "day": "2026-01-01"},
        {"tags": ["z"], "price": "5"},
        {"tags": ["z"]},
    ]);
    save(&admin, "things", items).await;

    let groups = r#"{ things_aggregate(groupBy: "tags", having: {by: COUNT, is: {gte: 2}},
        orderBy: {by: SUM, field: "price", direction: DESC}) {
            key count sum(field: "price") avg(field: "price") min(field: "day") max(field: "price") } }"#;
    let expected = json!([
        {"key": {"tags": "z"}, "count": 2, "sum": "5", "avg": 5.0, "min": null, "max": "5"},
        {"key": {"tags": "x"}, "count": 2, "sum": "0.3", "avg": 0.15, "min": "2026-01-01", "max": "0.2"},
    ]);
    assert_eq!(ask(&admin, groups).await, expected);
    assert_eq!(admin.query(r#"{ things_aggregate { sum(field: "day") } }"#).await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn a_request_past_a_limit_is_refused_and_told_which() {
    let limits = ["--max-returned-items", "30", "--max-reference-matches", "5", "--max-bulk-items", "10"];
    let app =
        TestApp::start_with(&[&limits[..], &["--max-item-bytes", "200", "--max-page-items", "9"]].concat())
            .await;
    let admin = app
        .site_with(&define("things", &format!(r#"{FAMILY} {{name: "s", type: STRING}}"#), ""))
        .await
        .admin();
    let all = Vec::from_iter((0..10).map(|at| at.to_string()));
    save(
        &admin,
        "things",
        Value::from_iter(all.iter().map(|id| json!({"_id": id, "age": 1, "friends": all}))),
    )
    .await;

    for (query, limit) in [
        (r#"{ things_aggregate(groupBy: "_id") { count } }"#, "9 groups"),
        (
            r#"mutation { things_update(id: 0, set: {age: 1}) { friends { friends { _id } } } }"#,
            "The write was applied",
        ),
        ("{ things_list { nodes { friends { _id } } } }", "30"),
        ("{ things_list(filter: {friends: {age: {eq: 1}}}) { totalCount } }", "5"),
        (&*format!("mutation {{ things_insertMany(items: [{}]) {{ applied }} }}", "{}".repeat(11)), "10"),
        (&*format!(r#"mutation {{ things_insert(item: {{s: "{}"}}) {{ _id }} }}"#, "x".repeat(201)), "200"),
    ] {
        let answer = admin.query(query).await;
        assert!(answer.code() == "LIMIT_EXCEEDED" && answer.message().contains(limit), "{answer:?}");
    }
    assert_eq!(ask(&admin, "{ things_list { totalCount } }").await["totalCount"], 10);
}
