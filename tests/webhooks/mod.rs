//! Webhooks, sent to receivers on loopback. `clients/webhooks.test.ts` kills servers under them.

mod receiver;

use bson::doc;
use itertools::Itertools;
use serde_json::{Value, json};

pub use self::receiver::Receiver;
use self::receiver::SILENCE;
use crate::app::{Answer, Site, TestApp, eventually, unique};
use crate::collections::{define, fill};
use crate::faults::elections::Members;
use crate::files::import;
use crate::sites::backups::{backup, restore};
use crate::sites::shop::move_to;

pub const ALLOW: [&str; 2] = ["--webhook-allow", "127.0.0.1"];
const FIELDS: &str = r#"{name: "n", type: INT} {name: "price", type: DECIMAL, private: true}"#;
const RETRY: &str = r#"mutation { retryWebhook(name: "hook") { name } }"#;

async fn define_webhook(site: &Site, input: Value) -> Answer {
    let define = "mutation($input: WebhookInput!) { defineWebhook(input: $input) { secret on collections } }";
    site.admin().query_with(define, json!({"input": input})).await
}

/// A site whose `things` go to a new receiver.
async fn hooked(app: &TestApp) -> (Site, Receiver) {
    let (site, receiver) = (app.site_with(&define("things", FIELDS, "")).await, Receiver::start().await);
    define_webhook(&site, json!({"name": "hook", "url": receiver.url, "collections": "things"})).await.data();
    (site, receiver)
}

async fn status(site: &Site) -> Value {
    site.admin().query("{ webhooks { pending failed dropped lastError } }").await.data()["webhooks"][0].take()
}

async fn settles(site: &Site, member: &str, value: impl Into<Value>) {
    let value = value.into();
    eventually(&format!("{member} is {value}"), async || status(site).await[member] == value).await;
}

async fn set(site: &Site, id: &str, n: usize) {
    site.admin()
        .query(&format!("mutation {{ things_save(item: {{_id: {id:?}, n: {n}}}) {{ n }} }}"))
        .await
        .data();
}

fn told(messages: &[Value]) -> Vec<String> {
    let brief =
        |it: &Value| format!("{} {} {}", it["type"], it["data"]["previous"]["n"], it["data"]["item"]["n"]);
    messages.iter().map(|message| brief(message).replace('"', "")).collect()
}

#[tokio::test]
async fn each_committed_live_write_is_told_with_its_item_before_and_after() {
    let (site, receiver) = hooked(&TestApp::start_with(&ALLOW).await).await;
    let (admin, removals) = (site.admin(), Receiver::start().await);
    admin
        .query(&define(
            "parts",
            r#"{name: "of", type: REFERENCE, references: "things", onRemove: CASCADE}"#,
            "",
        ))
        .await
        .data();
    define_webhook(
        &site,
        json!({"name": "other", "url": removals.url, "collections": "parts", "on": "REMOVED"}),
    )
    .await
    .data();

    let insert = r#"mutation { things_insert(item: {_id: "a", n: 1, price: "2.50"}) { _id _createdDate _updatedDate _owner _revision n price } }"#;
    let item = admin.query(insert).await.data()["things_insert"].take();
    admin.insert("parts", json!({"_id": "p", "of": "a"})).await;
    set(&site.sandbox(), "a", 4).await;
    assert!(
        !admin
            .query(r#"mutation @atomic { things_remove(id: "a") { n } things_update(id: "z") { n } }"#)
            .await
            .is_ok()
    );
    admin.query("mutation { things_updateMany(all: true, set: {n: 2}) }").await.data();
    import(&admin, "things", "", "_id,n\na,3\n").await;
    admin.query(r#"mutation { copyItems(from: SANDBOX, to: LIVE, collections: "things", overwrite: true) { copied } }"#).await.data();
    admin.query(r#"mutation { updateCollection(name: "things", changes: {changeFields: {name: "n", index: SORTED}}) { name } }"#).await.data();
    move_to(&site, "storage: DEDICATED").await;
    admin.query(r#"mutation { things_remove(id: "a") { n } }"#).await.data();

    settles(&site, "pending", 0).await;
    let messages = receiver.taken();
    let expected = ["inserted null 1", "updated 1 2", "updated 2 3", "updated 3 4", "removed 4 null"];
    assert_eq!(told(&messages), expected.map(|rest| format!("things.{rest}")));
    let data =
        json!({"site": site.id, "collection": "things", "itemId": "a", "item": item, "previous": null});
    assert_eq!(messages[0]["data"], data);
    assert_eq!(messages[1]["timestamp"], messages[1]["data"]["item"]["_updatedDate"]);
    assert_eq!(removals.takes(1).await[0]["data"]["previous"]["of"], "a");
}

#[tokio::test]
async fn a_refused_message_holds_back_only_its_own_item_until_it_is_given_up() {
    let app = TestApp::start_with(&ALLOW).await;
    let (site, receiver) = hooked(&app).await;
    for (id, n) in [("poison", 1), ("poison", 2), ("a", 3)] {
        set(&site, id, n).await;
    }

    assert_eq!(told(&receiver.takes(1).await), ["things.inserted null 3"]);
    let refused =
        || receiver.requests.lock().iter().filter(|it| it.2 == 422).map(|it| it.0.clone()).collect_vec();
    eventually("it is tried again", async || refused().len() > 1).await;
    assert!(refused().iter().all_equal());
    assert_eq!(
        status(&site).await,
        json!({"pending": 2, "failed": 0, "dropped": 0, "lastError": "The endpoint answered 422."})
    );

    let outbox = outbox(&app).await;
    outbox
        .update_many(doc! {"tries": {"$gte": 0}}, doc! {"$set": {"ends": bson::DateTime::now()}})
        .await
        .unwrap();
    settles(&site, "failed", 2).await;
    site.admin().query(RETRY).await.data();
    assert_eq!(status(&site).await["pending"], 2);
    site.admin().query(r#"mutation { removeWebhook(name: "hook") }"#).await.data();
    eventually("the outbox is empty", async || outbox.find_one(doc! {}).await.unwrap().is_none()).await;
}

#[tokio::test]
async fn silent_endpoints_delay_no_other_and_no_move() {
    let app = TestApp::start_with(&ALLOW).await;
    let ((site, receiver), silent) = (hooked(&app).await, Receiver::start().await);
    silent.answer(SILENCE);
    for n in 0..9 {
        define_webhook(&site, json!({"name": n.to_string(), "url": silent.url, "collections": "things"}))
            .await
            .data();
    }

    fill(&site.admin(), "things", 300, |n| json!({"n": n})).await;
    receiver.takes(300).await;
    move_to(&site, "storage: DEDICATED").await;

    let pending = site.admin().query("{ webhooks { pending } }").await.data();
    assert_eq!(pending["webhooks"].as_array().unwrap()[1..], vec![json!({"pending": 300}); 9]);
    let more =
        define_webhook(&site, json!({"name": "more", "url": silent.url, "collections": "things"})).await;
    assert_eq!(more.code(), "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn past_the_limit_the_oldest_messages_are_dropped_and_counted() {
    let (site, receiver) = hooked(&TestApp::start_with(&ALLOW).await).await;
    receiver.answer(503);
    fill(&site.admin(), "things", 1001, |_| json!({"n": 0})).await;

    for _ in 0..100 {
        site.admin()
            .query(r#"mutation { things_updateMany(filter: {_id: {ne: "00000"}}, increment: {n: 1}) }"#)
            .await
            .data();
    }

    settles(&site, "dropped", 1001).await;
    assert_eq!(status(&site).await["pending"], 100_000);
    receiver.answer(200);
    site.admin().query(RETRY).await.data();
    assert_eq!(told(&receiver.takes(1).await)[0], "things.updated 0 1");
}

#[tokio::test]
async fn only_admitted_addresses_are_reached_and_no_redirect_is_followed() {
    let (site, receiver) =
        (TestApp::shared().await.site_with(&define("things", FIELDS, "")).await, Receiver::start().await);
    let input = |url: &str| json!({"name": "hook", "url": url, "collections": "things"});
    for url in [&receiver.url, &receiver.url.replace("http:", "https:"), "nonsense"] {
        assert_eq!(define_webhook(&site, input(url)).await.code(), "BAD_INPUT", "{url}");
    }

    // A name is known to lead elsewhere only once it is resolved.
    let site = TestApp::start_with(&["--webhook-allow", "127.0.0.2"])
        .await
        .site_with(&define("things", FIELDS, ""))
        .await;
    define_webhook(&site, input(&receiver.url.replace("127.0.0.1", "localhost"))).await.data();
    set(&site, "a", 1).await;
    eventually("it fails", async || {
        status(&site).await["lastError"].as_str().is_some_and(|it| it.contains("not public"))
    })
    .await;
    assert!(receiver.requests.lock().is_empty());

    let (site, receiver) = hooked(&TestApp::start_with(&ALLOW).await).await;
    receiver.answer(307);
    set(&site, "a", 1).await;
    settles(&site, "lastError", "The endpoint answered 307. Redirects are not followed.").await;
    receiver.answer(200);
    settles(&site, "lastError", Value::Null).await;
}

#[tokio::test]
async fn a_webhook_is_a_live_admin_s_and_keeps_its_secret_when_it_changes() {
    let (site, receiver) = hooked(&TestApp::start_with(&ALLOW).await).await;
    let input = |collection: &str| json!({"name": "hook", "url": receiver.url, "collections": collection, "on": "UPDATED"});
    let secret = site.admin().query("{ webhooks { secret } }").await.data()["webhooks"][0]["secret"].take();

    let changed = define_webhook(&site, input("things")).await.data();

    assert_eq!(
        changed["defineWebhook"],
        json!({"secret": secret, "on": ["UPDATED"], "collections": ["things"]})
    );
    assert_eq!(define_webhook(&site, input("nothing")).await.code(), "NOT_FOUND");
    assert_eq!(define_webhook(&site.sandbox(), input("things")).await.code(), "FORBIDDEN");
    let calls = ["{ webhooks { secret } }", RETRY, r#"mutation { removeWebhook(name: "hook") }"#];
    for (caller, call) in [site.member("ann"), site.sandbox().admin()].iter().cartesian_product(calls) {
        assert_eq!(caller.query(call).await.code(), "FORBIDDEN", "{call}");
    }
    let made = site.app.site_from(json!({"template": site.id})).await;
    assert_eq!(made.admin().query("{ webhooks { name } }").await.data()["webhooks"], json!([]));
}

#[tokio::test]
async fn a_restored_site_sends_nothing_until_it_is_told_to() {
    let (site, receiver) = hooked(&TestApp::start_with(&ALLOW).await).await;
    let copy = site.app.site_named(&unique("copy"));
    receiver.answer(500);
    set(&site, "a", 1).await;
    restore(&copy, backup(&site).await).await;
    set(&copy, "a", 2).await;

    receiver.answer(200);
    settles(&site, "pending", 0).await;

    assert!(receiver.requests.lock().iter().all(|(_, body, _)| body["data"]["site"] == site.id));
    assert_eq!(status(&copy).await["pending"], 2);
    copy.admin().query(RETRY).await.data();
    let messages = receiver.takes(3).await;
    assert_eq!(told(&messages[1..]), ["things.inserted null 1", "things.updated 1 2"]);
    assert_eq!(messages[2]["data"]["site"], copy.id);
}

#[tokio::test]
async fn elections_lose_no_message() {
    let mut members = Members::start().await;
    let (site, receiver) = hooked(&TestApp::start_on(&members.uri, &ALLOW).await).await;

    for round in 0..3 {
        let primary = members.primary().await;
        for n in 0..10 {
            set(&site, "a", 10 * round + n).await;
        }
        members.members[primary].kill();
        settles(&site, "pending", 0).await;
        members.members[primary].restart().await.unwrap();
    }

    let seen = receiver.taken().into_iter().map(|message| message["data"]["item"]["n"].as_u64().unwrap());
    assert_eq!(seen.dedup().collect_vec(), Vec::from_iter(0..30));
}

#[tokio::test]
async fn a_corrected_url_gets_the_waiting_messages_at_once() {
    let app = TestApp::start_with(&ALLOW).await;
    let ((site, wrong), right) = (hooked(&app).await, Receiver::start().await);
    wrong.answer(404);
    set(&site, "a", 1).await;
    settles(&site, "lastError", "The endpoint answered 404.").await;
    let tomorrow = bson::DateTime::now().saturating_add_millis(86_400_000);
    outbox(&app)
        .await
        .update_many(doc! {"tries": {"$gte": 0}}, doc! {"$set": {"due": tomorrow}})
        .await
        .unwrap();

    define_webhook(&site, json!({"name": "hook", "url": right.url, "collections": "things"})).await.data();

    right.takes(1).await;
}

async fn outbox(app: &TestApp) -> mongodb::Collection<bson::Document> {
    app.mongo().await.database(&format!("{}_shared", app.database)).collection("default-1@outbox")
}
