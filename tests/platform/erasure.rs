//! `eraseMember`.

use bson::doc;
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use serde_json::{Value, json};

use super::items;
use crate::app::{Site, TestApp, eventually};
use crate::collections::{ask, define};
use crate::sites::shop::{RECORD, move_to};
use crate::webhooks::{ALLOW, Receiver};

const MEMBER: &str = "member-to-forget";
const SECRET: &str = "her own words";
const OPEN: &str = "read: ANYONE, insert: MEMBER, update: MEMBER, remove: OWNER";

const ADMIN_S_KEYED: &str =
    r#"mutation @atomic(key: "k") { orders_update(id: "paid", set: {text: "Two books"}) { _owner } }"#;

async fn erase(site: &Site, options: &str) -> Value {
    ask(&site.admin(), &format!("mutation {{ eraseMember(id: {MEMBER:?}, {options}) {{ items }} }}")).await["items"].take()
}

/// The physical collections that have these bytes anywhere.
async fn traces(app: &TestApp, bytes: &[u8]) -> Vec<String> {
    let has = |document: &bson::Document| document.to_vec().unwrap().windows(bytes.len()).contains(&bytes);
    app.stored_anywhere(doc! {})
        .await
        .into_iter()
        .filter(|(_, it)| has(it))
        .map(|(place, _)| place)
        .dedup()
        .collect()
}

async fn hash_of_member(site: &Site) -> Vec<u8> {
    let (_, record) = site.app.stored(doc! {"userKey": {"$exists": true}}).await.remove(0);
    let mac = Hmac::<sha2::Sha256>::new_from_slice(record.get_binary_generic("userKey").unwrap()).unwrap();
    mac.chain_update(MEMBER).finalize().into_bytes()[..12].to_vec()
}

/// Who viewed which page, and on which day.
fn views() -> Vec<(&'static str, &'static str, &'static str)> {
    let users = [MEMBER, "bob", "cy"].into_iter().cycle();
    let others = ["/", "/a", "/b", "/"].into_iter().cartesian_product(["2024-01-30", "2024-02-02"]);
    users.zip(others).map(|(user, (page, day))| (user, page, day)).collect()
}

async fn leave_traces(site: &Site, receiver: &Receiver) {
    for name in ["posts", "orders"] {
        site.admin()
            .query(&define(name, r#"{name: "text", type: STRING, index: SORTED, searchWeight: 1}"#, OPEN))
            .await
            .data();
    }
    let more = r#"mutation($url: String!) { defineMetric(input: {name: "view", segments: "page", usersBy: "page"}) { name }
        defineWebhook(input: {name: "hook", url: $url, collections: ["posts", "orders"]}) { name } }"#;
    site.admin().query_with(more, json!({"url": receiver.url})).await.data();
    for (collection, id, owner) in [
        ("posts", "his", "bob"),
        ("posts", "hers", MEMBER),
        ("posts", "gone", MEMBER),
        ("orders", "paid", MEMBER),
    ] {
        site.admin().insert(collection, json!({"_id": id, "_owner": owner})).await;
    }
    let writes = format!(
        r#"mutation @atomic(key: "once") {{
            a: posts_update(id: "hers", set: {{text: {SECRET:?}}}) {{ text }}
            b: posts_update(id: "gone", set: {{text: {SECRET:?}}}) {{ text }}
            orders_update(id: "paid", set: {{text: "A book"}}) {{ _owner }} }}"#
    );
    let later = r#"mutation { posts_remove(id: "gone") { _id } a: posts_update(id: "hers", set: {text: "x"}) { _id }
        b: posts_update(id: "his", set: {text: "Edited"}) { _id } orders_update(id: "paid", set: {text: "Two books"}) { _id } }"#;
    for mutation in [&*writes, later] {
        site.member(MEMBER).query(mutation).await.data();
    }
    ask(&site.admin(), r#"mutation { copyItems(from: LIVE, to: SANDBOX, collections: "posts") { copied } }"#)
        .await;
    site.admin().query(ADMIN_S_KEYED).await.data();
    let event = |(user, page, day)| json!({"metric": "view", "user": user, "at": format!("{day}T12:00:00Z"), "segments": {"page": page}});
    for admin in [site.admin(), site.sandbox().admin()] {
        admin
            .query_with(RECORD, json!({"events": views().into_iter().map(event).collect_vec()}))
            .await
            .data();
    }
}

#[tokio::test]
async fn nothing_is_left_of_an_erased_member_whether_or_not_their_events_were_folded() {
    for (delay, storage) in [("0", "DEDICATED"), ("600000", "SHARED")] {
        let app = TestApp::start_with(&[ALLOW, ["--fold-delay-ms", delay]].concat()).await;
        let (site, receiver) = (app.site().await, Receiver::start().await);
        receiver.answer(500);
        if storage == "DEDICATED" {
            move_to(&site, "storage: DEDICATED").await;
        }
        leave_traces(&site, &receiver).await;
        eventually("the events are folded", async || {
            delay != "0" || app.gauge("allot_unfolded_events").await == 0.0
        })
        .await;
        let (needles, token) =
            ([MEMBER.into(), SECRET.into(), hash_of_member(&site).await], site.member(MEMBER));
        let figures = r#"{ metric(name: "view", from: "2024-01-01", to: "2024-02-29") {
            total { count users } breakdown(segment: "page") { rows { value users } } } }"#;
        assert_eq!(ask(&site.admin(), figures).await["total"]["users"], 3);
        assert_eq!(erase(&site, r#"keep: "orders", dryRun: true"#).await, 3);
        for needle in &needles {
            assert!(!traces(&app, needle).await.is_empty(), "{needle:?} cannot be seen in the first place");
        }

        assert_eq!(erase(&site, r#"keep: "orders""#).await, 3);

        for needle in &needles {
            assert_eq!(traces(&app, needle).await, [""; 0], "{}", String::from_utf8_lossy(needle));
        }
        for admin in [site.admin(), site.sandbox().admin()] {
            let metric = ask(&admin, figures).await;
            assert_eq!(metric["total"], json!({"count": views().len(), "users": 2}));
            for row in metric["breakdown"]["rows"].as_array().unwrap() {
                let others =
                    views().into_iter().filter(|(user, page, _)| *user != MEMBER && row["value"] == *page);
                assert_eq!(row["users"], others.unique_by(|view| view.0).count(), "{row}");
            }
            assert_eq!(items(&admin, "posts", "text").await, json!([{"text": "Edited"}]));
        }
        assert_eq!(
            items(&site.admin(), "orders", "text _owner").await,
            json!([{"text": "Two books", "_owner": null}])
        );
        assert_eq!(token.query("{ site { id } }").await.code(), "UNAUTHENTICATED");
        site.member(MEMBER).query("{ site { id } }").await.data();
        assert_eq!(site.admin().query(ADMIN_S_KEYED).await.code(), "CONFLICT");
        assert_eq!(erase(&site, "").await, 0);
    }
}

#[tokio::test]
async fn restrict_refuses_an_erasure_and_a_cascade_follows_it() {
    let site = TestApp::shared().await.site_with(&define("posts", "", OPEN)).await;
    let member = site.member(MEMBER);
    site.admin().insert("posts", json!({"_id": "hers", "_owner": MEMBER})).await;
    for (name, rule) in [("comments", "CASCADE"), ("prizes", "RESTRICT")] {
        let field = format!(r#"{{name: "post", type: REFERENCE, references: "posts", onRemove: {rule}}}"#);
        site.admin().query(&define(name, &field, OPEN)).await.data();
        site.admin().insert(name, json!({"_id": "his", "post": "hers"})).await;
    }
    let mutation = format!("mutation {{ eraseMember(id: {MEMBER:?}) {{ items }} }}");

    for (caller, code) in
        [(site.admin(), "CONFLICT"), (site.sandbox().admin(), "FORBIDDEN"), (member.clone(), "FORBIDDEN")]
    {
        assert_eq!(caller.query(&mutation).await.code(), code);
    }
    assert_eq!(items(&member, "comments", "_id").await, json!([{"_id": "his"}]));

    ask(&site.admin(), r#"mutation { prizes_remove(id: "his") { _id } }"#).await;
    member.insert("prizes", json!({"post": "hers"})).await;
    member.insert("comments", json!({"post": "hers"})).await;
    let keeping = site.admin().query(&mutation.replace("id:", r#"keep: "comments", id:"#)).await;
    assert!(keeping.message().contains("is to be kept"), "{}", keeping.text);
    assert_eq!(erase(&site, "").await, 3);
    assert_eq!(items(&site.admin(), "comments", "_id").await, json!([]));
}
