//! `copyItems`.

use serde_json::json;

use super::{ask, found, save, things};

#[tokio::test]
async fn a_site_publishes_its_sandbox_and_takes_live_items_back() {
    let site = things(r#"{name: "slug", type: STRING, index: UNIQUE}"#, "").await;
    let (live, sandbox) = (site.admin(), site.sandbox().admin());
    save(&live, "things", json!([{"_id": "a", "slug": "one"}, {"_id": "b", "slug": "two"}, {"_id": "c"}]))
        .await;
    save(&sandbox, "things", json!([{"_id": "a", "slug": "two"}, {"_id": "b", "slug": "one"}, {"_id": "d"}]))
        .await;
    let copy = async |arguments: &str| {
        ask(
            &live,
            &format!(r#"mutation {{ copyItems(collections: "things", {arguments}) {{ copied removed }} }}"#),
        )
        .await
    };

    assert_eq!(copy("from: SANDBOX, to: LIVE").await, json!({"copied": 3, "removed": 0}));
    assert_eq!(found(&live, "").await, "a b c d");
    assert_eq!(found(&live, r#"filter: {slug: {eq: "one"}}"#).await, "b");

    sandbox.insert("things", json!({"_id": "e"})).await;
    assert_eq!(copy("from: LIVE, to: SANDBOX, mode: REPLACE").await["removed"], 1);
    assert_eq!(found(&sandbox, "").await, "a b c d");
}
