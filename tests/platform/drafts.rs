//! What a sandbox token adds stays in the sandbox until it is published.

use serde_json::json;

use super::{apply, items, pull};
use crate::collections::{alter, ask, define, save, things};
use crate::files::import;

const N: &str = r#"{name: "n", type: INT}"#;
const PUBLISH: &str =
    r#"mutation { copyItems(from: SANDBOX, to: LIVE, collections: ["things", "notes"]) { copied } }"#;

#[tokio::test]
async fn live_has_no_draft_until_a_copy_publishes_it() {
    let site = things(N, "read: ANYONE").await;
    let (live, sandbox, before) = (site.admin(), site.sandbox().admin(), pull(&site.admin()).await);
    sandbox.query(&define("notes", N, "read: ANYONE, insert: ANYONE")).await.data();
    alter(&sandbox, r#"addFields: {name: "size", type: INT, required: true, default: 5, index: SORTED}"#)
        .await
        .data();
    ask(&sandbox, r#"mutation { defineMetric(input: {name: "m", record: ANYONE}) { name } }"#).await;
    save(&sandbox, "things", json!([{"_id": "b", "size": 7}])).await;
    sandbox.insert("notes", json!({"n": 1})).await;

    live.insert("things", json!({"_id": "a"})).await;
    for query in ["{ notes_list { totalCount } }", "{ things_list { nodes { size } } }"] {
        assert_eq!(site.visitor().query(query).await.code(), "GRAPHQL_VALIDATION_FAILED");
        site.sandbox().visitor().query(query).await.data();
    }
    let recorded =
        ask(&site.visitor(), r#"mutation { recordEvents(events: {metric: "m"}) { recorded } }"#).await;
    assert_eq!((pull(&live).await, &recorded["recorded"]), (before, &json!(0)));
    assert!(!live.get("/collections/things/export").await.text.contains("size"));
    assert_eq!(
        ask(&sandbox, "{ collections { draft fields { draft } } }").await,
        json!([{"draft": false, "fields": [{"draft": false}, {"draft": true}]}, {"draft": true, "fields": [{"draft": true}]}])
    );

    assert_eq!(ask(&live, PUBLISH).await["copied"], 2);

    assert_eq!(items(&site.visitor(), "things", "size").await, json!([{"size": 5}, {"size": 7}]));
    assert_eq!(items(&site.visitor(), "notes", "n").await, json!([{"n": 1}]));
    assert_eq!(alter(&sandbox, r#"removeFields: "size""#).await.code(), "FORBIDDEN");
}

#[tokio::test]
async fn a_wrong_import_in_the_sandbox_can_be_taken_back() {
    let site = things(N, "").await;
    let (sandbox, before) = (site.sandbox().admin(), pull(&site.admin()).await);
    for collection in ["things", "notes"] {
        let answer = import(&sandbox, collection, "field=oops=int", "n,oops\n1,2\n").await;
        assert_eq!(answer.status, 200, "{}", answer.text);
    }
    assert_eq!(pull(&site.admin()).await, before);

    alter(&sandbox, r#"changeFields: {name: "oops", type: STRING, rename: "better"}"#).await.data();
    assert_eq!(items(&sandbox, "things", "better").await, json!([{"better": "2"}]));
    alter(&sandbox, r#"removeFields: "better""#).await.data();
    ask(&sandbox, r#"mutation { removeCollection(name: "notes") }"#).await;

    assert_eq!(pull(&sandbox).await, before);
}

#[tokio::test]
async fn a_file_publishes_the_drafts_that_it_lists_and_leaves_the_others() {
    let site = things(N, "").await;
    let (live, sandbox) = (site.admin(), site.sandbox().admin());
    alter(&sandbox, r#"addFields: {name: "listed", type: INT}"#).await.data();
    ask(&sandbox, r#"mutation { defineMetric(input: {name: "m"}) { name } }"#).await;
    let file = pull(&sandbox).await;
    alter(&sandbox, r#"addFields: {name: "other", type: INT}"#).await.data();
    sandbox.query(&define("notes", N, "")).await.data();
    sandbox.insert("things", json!({"listed": 1, "other": 2})).await;

    assert_eq!(apply(&live, &file, "allowRemovals: true").await["applied"], true);

    assert_eq!(pull(&live).await, file);
    assert_eq!(items(&sandbox, "notes", "n").await, json!([]));
    assert_eq!(items(&sandbox, "things", "listed other").await, json!([{"listed": 1, "other": 2}]));
}

#[tokio::test]
async fn a_draft_that_live_s_items_do_not_fit_is_not_published() {
    let site = things(N, "").await;
    let (live, sandbox, before) = (site.admin(), site.sandbox().admin(), pull(&site.admin()).await);
    live.insert("things", json!({"_id": "old"})).await;
    alter(&sandbox, r#"addFields: {name: "size", type: INT, required: true}"#).await.data();
    sandbox.query(&define("notes", N, "")).await.data();

    for publish in [&PUBLISH.replace("to: LIVE", "to: LIVE, dryRun: true"), PUBLISH] {
        let refused = live.query(publish).await;
        assert!(refused.message().contains(r#""old""#), "{}", refused.text);
    }
    assert_eq!(pull(&live).await, before);
}

#[tokio::test]
async fn a_draft_under_a_field_s_former_name_is_not_taken_for_it() {
    let site = things(N, "").await;
    let file = json!({"collections": [{"name": "things", "fields": [{"name": "count", "was": "n", "type": "INT"}]}]});
    apply(&site.admin(), &file, "").await;
    alter(&site.sandbox().admin(), &format!("addFields: {N}")).await.data();

    assert_eq!(
        apply(&site.admin(), &file, "allowRemovals: true").await,
        json!({"applied": true, "changes": []})
    );
}
