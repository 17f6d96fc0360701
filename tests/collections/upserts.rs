use futures::future::join_all;
use serde_json::json;

use super::{ask, count, save, things};

const FIELDS: &str = r#"{name: "path", type: STRING, index: UNIQUE} {name: "code", type: STRING, index: UNIQUE}
    {name: "hits", type: INT, default: 0, max: "1000"} {name: "note", type: STRING, default: "new"}"#;

fn upsert(arguments: &str) -> String {
    format!(r#"mutation {{ things_upsert(by: ["path"], {arguments}) {{ hits note _revision }} }}"#)
}

#[tokio::test]
async fn an_upsert_inserts_and_then_changes_what_it_names() {
    let visitor = things(FIELDS, "read: ANYONE, insert: ANYONE, update: ANYONE").await.visitor();
    let steps = [
        (
            r#"item: {path: "/", hits: 1}, increment: {hits: 5}"#,
            json!({"hits": 1, "note": "new", "_revision": 1}),
        ),
        (r#"item: {path: "/", note: "home"}"#, json!({"hits": 1, "note": "home", "_revision": 2})),
        (
            r#"item: {path: "/", note: "no"}, increment: {hits: 5}"#,
            json!({"hits": 6, "note": "home", "_revision": 3}),
        ),
        (r#"item: {path: "/", note: null}"#, json!({"hits": 6, "note": null, "_revision": 4})),
    ];
    for (arguments, expected) in steps {
        assert_eq!(ask(&visitor, &upsert(arguments)).await, expected);
    }
    assert_eq!(count(&visitor, "").await, 1);
}

#[tokio::test]
async fn racing_upserts_on_two_servers_give_one_item_with_the_right_sum() {
    let site = things(FIELDS, "").await;
    let admins = [site.admin(), site.on(&site.app.another().await).admin()];
    for (path, directive, racers) in [("/plain", "", 100), ("/atomic", "@atomic", 10)] {
        // Each racer also clashes in a second unique field.
        let write =
            upsert(&format!(r#"item: {{path: "{path}", code: "{path}", hits: 2}}, increment: {{hits: 2}}"#));
        let write = write.replacen("mutation", &format!("mutation {directive}"), 1);

        let answers = join_all((0..racers).map(|racer| ask(&admins[racer % 2], &write))).await;

        let sums = itertools::sorted(answers.iter().map(|item| item["hits"].as_u64().unwrap() as usize));
        assert!(sums.eq((1..=racers).map(|nth| 2 * nth)));
        assert_eq!(
            count(&admins[0], &format!(r#"path: {{eq: "{path}"}}, hits: {{eq: {}}}"#, 2 * racers)).await,
            1
        );
    }
}

#[tokio::test]
async fn an_upsert_that_cannot_be_made_changes_nothing() {
    let site =
        things(FIELDS, r#"read: ANYONE, insert: MEMBER, update: OWNER, visible: {note: {ne: "hidden"}}"#)
            .await;
    let stored = [
        json!({"path": "/anns", "code": "a", "_owner": "ann"}),
        json!({"path": "/bobs", "_owner": "bob"}),
        json!({"path": "/hidden", "note": "hidden", "_owner": "ann"}),
    ];
    save(&site.admin(), "things", stored).await;
    let ann = site.member("ann");
    let faults = [
        (upsert(r#"item: {path: "/bobs", hits: 1}"#), "ALREADY_EXISTS"),
        (upsert(r#"item: {path: "/hidden", hits: 1}"#), "ALREADY_EXISTS"),
        (upsert(r#"item: {path: "/new", code: "a"}"#), "ALREADY_EXISTS"),
        (upsert(r#"item: {path: "/anns"}, increment: {hits: 1001}"#), "BAD_INPUT"),
        (upsert("item: {hits: 1}"), "BAD_INPUT"),
        (upsert("item: {path: null}"), "BAD_INPUT"),
        (upsert(r#"item: {note: "x"}"#).replace(r#"["path"]"#, r#"["note"]"#), "BAD_INPUT"),
        (upsert(r#"item: {path: "/anns"}"#).replace(r#"["path"]"#, "[]"), "BAD_INPUT"),
    ];
    for (write, code) in faults {
        assert_eq!(ann.query(&write).await.code(), code, "{write}");
    }
    assert_eq!(
        site.visitor().query(&upsert(r#"item: {path: "/new"}"#)).await.code(),
        "GRAPHQL_VALIDATION_FAILED"
    );
    assert_eq!(
        ask(&site.admin(), r#"{ things_list { totalCount max(field: "_revision") } }"#).await,
        json!({"totalCount": 3, "max": 1})
    );
}
