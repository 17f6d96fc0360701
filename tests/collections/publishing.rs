//! `copyItems`.

use serde_json::{Value, json};

use super::{ask, found, save, things};
use crate::app::{Answer, Caller, Site};

const PUBLISH: &str = "from: SANDBOX, to: LIVE";
const FETCH: &str = "from: LIVE, to: SANDBOX";
const STOCK: &str = r#"{name: "stock", type: INT}"#;

async fn try_copy(site: &Site, arguments: &str, fields: &str) -> Answer {
    site.admin()
        .query(&format!(r#"mutation {{ copyItems(collections: "things", {arguments}) {{ {fields} }} }}"#))
        .await
}

async fn copy(site: &Site, arguments: &str) -> Value {
    try_copy(site, arguments, "copied removed kept conflicts").await.data()["copyItems"].take()
}

/// `a=1 b=2`.
async fn stocks(admin: &Caller) -> String {
    let list = ask(admin, "{ things_list(orderBy: {_id: ASC}) { nodes { _id stock } } }").await;
    let each = list["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{}={}", it["_id"].as_str().unwrap(), it["stock"]));
    itertools::join(each, " ")
}

async fn stock(admin: &Caller, ids: &str, stock: i32) {
    save(admin, "things", Vec::from_iter(ids.split(' ').map(|id| json!({"_id": id, "stock": stock})))).await;
}

#[tokio::test]
async fn a_site_publishes_its_sandbox_and_takes_live_items_back() {
    let site = things(r#"{name: "slug", type: STRING, index: UNIQUE}"#, "").await;
    let (live, sandbox) = (site.admin(), site.sandbox().admin());
    save(&live, "things", json!([{"_id": "a", "slug": "one"}, {"_id": "b", "slug": "two"}, {"_id": "c"}]))
        .await;
    save(&sandbox, "things", json!([{"_id": "a", "slug": "two"}, {"_id": "b", "slug": "one"}, {"_id": "d"}]))
        .await;

    let published = copy(&site, &format!("{PUBLISH}, overwrite: true")).await;

    assert_eq!(published, json!({"copied": 3, "removed": 0, "kept": 0, "conflicts": []}));
    assert_eq!(found(&live, "").await, "a b c d");
    assert_eq!(found(&live, r#"filter: {slug: {eq: "one"}}"#).await, "b");
    sandbox.insert("things", json!({"_id": "e"})).await;
    assert_eq!(copy(&site, &format!("{FETCH}, mode: REPLACE, overwrite: true")).await["removed"], 1);
    assert_eq!(found(&sandbox, "").await, "a b c d");
}

#[tokio::test]
async fn a_copy_is_held_to_the_quota_by_its_result_and_before_it_writes() {
    let site = things(STOCK, "").await;
    stock(&site.admin(), "a b", 1).await;
    stock(&site.sandbox().admin(), "v w x y z", 2).await;
    let limit = async |items: u32| {
        let limit =
            format!(r#"mutation {{ updateSite(id: "{}", limits: {{items: {items}}}) {{ id }} }}"#, site.id);
        site.app.operator().query(&limit).await.data();
    };
    let (replace, overwrite) =
        (format!("{PUBLISH}, mode: REPLACE"), format!("{PUBLISH}, mode: REPLACE, overwrite: true"));

    limit(9).await;
    assert!(!try_copy(&site, &replace, "copied").await.is_ok());
    assert_eq!(found(&site.admin(), "").await, "a b");
    assert_eq!(try_copy(&site, &overwrite, "copied").await.code(), "QUOTA_EXCEEDED");
    assert_eq!(found(&site.admin(), "").await, "a b");

    limit(10).await;
    assert_eq!(copy(&site, &overwrite).await["removed"], 2);
    assert_eq!(found(&site.admin(), "").await, "v w x y z");
}

#[tokio::test]
async fn publishing_keeps_what_was_written_in_live_alone() {
    let site = things(STOCK, "").await;
    stock(&site.admin(), "edited gone sold", 5).await;
    try_copy(&site, FETCH, "copied").await.data();
    stock(&site.admin(), "sold", 0).await;
    ask(&site.admin(), r#"mutation { things_remove(id: "gone") { _id } }"#).await;
    stock(&site.sandbox().admin(), "edited", 7).await;

    try_copy(&site, PUBLISH, "copied").await.data();

    assert_eq!(stocks(&site.admin()).await, "edited=7 sold=0");
    assert_eq!(copy(&site, PUBLISH).await, json!({"copied": 1, "removed": 0, "kept": 2, "conflicts": []}));
}

#[tokio::test]
async fn replace_does_not_remove_what_the_target_added() {
    let site = things(STOCK, "").await;
    stock(&site.admin(), "order1 order2", 1).await;

    let answer = try_copy(&site, &format!("{PUBLISH}, mode: REPLACE"), "removed").await;

    assert_eq!(answer.code(), "CONFLICT");
    assert_eq!(found(&site.admin(), "").await, "order1 order2");
}

#[tokio::test]
async fn a_conflict_copies_nothing_unless_it_is_skipped_or_overwritten() {
    let site = things(STOCK, "").await;
    let (live, sandbox, replace) =
        (site.admin(), site.sandbox().admin(), format!("{PUBLISH}, mode: REPLACE"));
    stock(&sandbox, "both dropped", 1).await;
    copy(&site, PUBLISH).await;
    stock(&live, "both unrelated", 2).await;
    stock(&sandbox, "both new unrelated", 3).await;
    ask(&sandbox, r#"mutation { things_remove(id: "dropped") { _id } }"#).await;
    let outcome =
        json!({"copied": 1, "removed": 1, "kept": 0, "conflicts": ["things/both", "things/unrelated"]});

    assert_eq!(try_copy(&site, &replace, "copied").await.code(), "CONFLICT");
    assert_eq!(copy(&site, &format!("{replace}, dryRun: true")).await, outcome);
    assert_eq!(stocks(&live).await, "both=2 dropped=1 unrelated=2");

    assert_eq!(copy(&site, &format!("{replace}, skipConflicts: true")).await, outcome);
    assert_eq!(stocks(&live).await, "both=2 new=3 unrelated=2");

    copy(&site, &format!("{replace}, overwrite: true")).await;
    assert_eq!(stocks(&live).await, "both=3 new=3 unrelated=3");
}

#[tokio::test]
async fn a_write_that_equals_a_later_default_is_kept_too() {
    let site = things("", "").await;
    let alter = async |changes: &str| {
        ask(
            &site.admin(),
            &format!(r#"mutation {{ updateCollection(name: "things", changes: {{{changes}}}) {{ name }} }}"#),
        )
        .await
    };
    save(&site.admin(), "things", json!([{"_id": "a"}, {"_id": "b"}])).await;
    copy(&site, FETCH).await;
    alter(r#"addFields: {name: "stock", type: INT, default: 1}"#).await;
    alter(r#"changeFields: {name: "stock", default: 2}"#).await;
    stock(&site.admin(), "a", 2).await;
    stock(&site.sandbox().admin(), "b", 2).await;

    assert_eq!(copy(&site, PUBLISH).await["kept"], 1);

    assert_eq!(stocks(&site.admin()).await, "a=2 b=2");
}
