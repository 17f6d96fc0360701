//! A template's changes reach the sites that follow it.

use serde_json::{Value, json};

use super::{items, pull};
use crate::app::{Site, TestApp, eventually};
use crate::collections::{alter, ask, define, save, things};
use crate::sites::backups::backup;
use crate::sites::shop::{move_to, operate, show};

const FIELDS: &str = r#"{name: "title", type: STRING} {name: "n", type: STRING}"#;
const ADD: &str = r#"addFields: {name: "stars", type: INT, default: 3}"#;

async fn follower(template: &Site) -> Site {
    template.app.site_from(json!({"template": template.id})).await
}

async fn many_followers(template: &Site, count: usize) {
    let input = |n| json!({"id": format!("{}-{n}", template.id), "template": template.id, "templateItems": ["things"]});
    let create = "mutation($inputs: [SiteInput!]!) { createSites(inputs: $inputs) { applied } }";
    template
        .app
        .operator()
        .query_with(create, json!({"inputs": Vec::from_iter((0..count).map(input))}))
        .await
        .data();
}

async fn begin(template: &Site, options: &str) -> Value {
    let begin = format!("mutation {{ rollOut(template: {:?}, {options}) {{ id }} }}", template.id);
    ask(&template.app.operator(), &begin).await["id"].take()
}

async fn report(app: &TestApp, id: &Value) -> Value {
    let fields = "state total changed unchanged conflicted conflicts { site message }";
    ask(&app.operator(), &format!("{{ rollout(id: {id}) {{ {fields} }} }}")).await
}

async fn ended(app: &TestApp, id: &Value) -> Value {
    eventually("the rollout has ended", async || report(app, id).await["state"] != "RUNNING").await;
    report(app, id).await
}

async fn roll_out(template: &Site, options: &str) -> Value {
    ended(&template.app, &begin(template, options).await).await
}

fn counts(report: &Value) -> [u64; 3] {
    ["changed", "unchanged", "conflicted"].map(|count| report[count].as_u64().unwrap())
}

#[tokio::test]
async fn a_site_takes_what_the_template_changed_and_keeps_what_it_changed_itself() {
    let template = things(FIELDS, "").await;
    let (plain, own) = (follower(&template).await, follower(&template).await);
    move_to(&own, "storage: DEDICATED").await;
    alter(&own.admin(), r#"label: "Mine", addFields: {name: "mine", type: INT}, changeFields: {name: "title", required: true}"#).await.data();
    own.admin().insert("things", json!({"title": "Hello", "n": "4", "mine": 1})).await;
    let changes = r#"changeFields: [{name: "title", rename: "heading"}, {name: "n", type: INT}], permissions: {read: ANYONE}"#;
    alter(&template.admin(), &format!("{ADD}, {changes}")).await.data();
    template.admin().query(&define("notes", FIELDS, "")).await.data();
    template.sandbox().admin().query(&define("drafted", FIELDS, "")).await.data();
    let more = r#"mutation { defineMetric(input: {name: "m"}) { name }
        defineWebhook(input: {name: "hook", url: "https://example.com/", collections: "notes"}) { name } }"#;
    template.admin().query(more).await.data();

    assert_eq!(counts(&roll_out(&template, "").await), [2, 0, 0]);

    assert_eq!(pull(&plain.sandbox().admin()).await, pull(&template.admin()).await);
    assert_eq!(ask(&plain.admin(), "{ webhooks { name } }").await, json!([]));
    assert_eq!(
        items(&own.visitor(), "things", "heading n mine stars").await,
        json!([{"heading": "Hello", "n": 4, "mine": 1, "stars": 3}])
    );
    let kept = pull(&own.admin()).await["collections"][0].take();
    assert_eq!([&kept["label"], &kept["fields"][0]["required"]], [&json!("Mine"), &json!(true)]);
    assert_eq!(counts(&roll_out(&template, "").await), [0, 2, 0]);
    // The site has this field under another key than the template.
    alter(&template.admin(), r#"changeFields: {name: "stars", rename: "rating"}"#).await.data();
    assert_eq!(counts(&roll_out(&template, "").await), [2, 0, 0]);
    assert_eq!(items(&own.admin(), "things", "mine rating").await, json!([{"mine": 1, "rating": 3}]));
}

#[tokio::test]
async fn a_dry_run_names_the_sites_that_a_rollout_then_leaves_as_they_were() {
    let template = TestApp::start().await.site_with(&define("things", FIELDS, "")).await;
    let mut sites = Vec::new();
    for id in ["fits", "item", "own-field", "same-field", "setting"] {
        sites.push(template.app.site_from(json!({"id": id, "template": template.id})).await);
    }
    save(&sites[1].admin(), "things", json!([{"_id": "odd", "n": "many"}])).await;
    alter(&sites[2].admin(), r#"addFields: {name: "stars", type: STRING}"#).await.data();
    alter(&sites[3].admin(), ADD).await.data();
    alter(&sites[4].admin(), r#"label: "Mine""#).await.data();
    alter(&template.admin(), &format!(r#"{ADD}, label: "Ours", changeFields: {{name: "n", type: INT}}"#))
        .await
        .data();
    template.app.at_rest().await;
    let records = async || template.app.stored(bson::doc! {"placement": {"$exists": true}}).await;
    let (before, was) = (records().await, pull(&sites[1].admin()).await);

    let foreseen = roll_out(&template, "dryRun: true").await;

    assert_eq!(records().await, before);
    assert_eq!(counts(&foreseen), [2, 0, 3]);
    for (at, (site, cause)) in
        [("item", r#""odd""#), ("own-field", "things.stars"), ("setting", "label")].into_iter().enumerate()
    {
        let conflict = &foreseen["conflicts"][at];
        assert!(
            conflict["site"] == site && conflict["message"].as_str().unwrap().contains(cause),
            "{conflict}"
        );
    }
    assert_eq!(roll_out(&template, "").await, foreseen);
    assert_eq!(pull(&sites[1].admin()).await, was);
    ask(&sites[1].admin(), r#"mutation { things_remove(id: "odd") { _id } }"#).await;
    let printed = template.app.command(&["site", "roll-out", &template.id]).await;
    assert!(
        printed.stdout.contains("own-field\tthings.stars")
            && printed.stdout.contains("1 changed, 2 unchanged, 2 in"),
        "{printed:?}"
    );
}

#[tokio::test]
async fn a_percent_can_be_widened_and_a_removal_must_be_allowed() {
    let template = things(FIELDS, "").await;
    many_followers(&template, 40).await;
    alter(&template.admin(), r#"removeFields: "n""#).await.data();

    assert_eq!(counts(&roll_out(&template, "").await), [0, 0, 40]);
    let [some, ..] = counts(&roll_out(&template, "percent: 50, allowRemovals: true").await);

    assert!((1..40).contains(&some));
    assert_eq!(counts(&roll_out(&template, "percent: 50, allowRemovals: true").await), [0, some, 0]);
    assert_eq!(counts(&roll_out(&template, "allowRemovals: true").await), [40 - some, some, 0]);
}

#[tokio::test]
async fn a_linked_site_only_gains_until_its_template_is_removed() {
    let template = things(FIELDS, "read: ANYONE").await;
    let site = things(r#"{name: "mine", type: INT} {name: "title", type: STRING}"#, "").await;
    operate(&site, &format!("updateSite(ID, template: {:?}) {{ id }}", template.id)).await.data();
    site.admin().insert("things", json!({"title": "Hello"})).await;
    let followers = format!("{{ sites(template: {:?}) {{ nodes {{ id }} }} }}", template.id);

    assert_eq!(counts(&roll_out(&template, "").await), [1, 0, 0]);
    alter(&template.admin(), r#"changeFields: {name: "title", rename: "heading"}"#).await.data();
    roll_out(&template, "").await;

    assert_eq!(
        items(&site.admin(), "things", "heading mine n").await,
        json!([{"heading": "Hello", "mine": null, "n": null}])
    );
    assert!(!site.visitor().query("{ things_list { totalCount } }").await.is_ok());
    assert_eq!(ask(&site.app.operator(), &followers).await["nodes"], json!([{"id": site.id}]));
    assert_eq!(show(&site, "template").await["template"], template.id);
    operate(&template, "removeSite(ID)").await.data();
    site.app.site_from(json!({"id": template.id})).await;
    assert_eq!(show(&site, "template").await["template"], Value::Null);
    assert_eq!(ask(&site.app.operator(), &followers).await["nodes"], json!([]));
}

#[tokio::test]
async fn a_rollout_outlives_its_server_and_a_cancelled_one_frees_its_template() {
    let app = TestApp::start().await;
    let template = app.site_with(&define("things", FIELDS, "")).await;
    template.admin().insert("things", json!({})).await;
    many_followers(&template, 200).await;
    alter(&template.admin(), ADD).await.data();
    let cancelled = begin(&template, "dryRun: true").await;
    ask(&app.operator(), &format!("mutation {{ cancelRollout(id: {cancelled}) {{ id }} }}")).await;
    assert_eq!(report(&app, &cancelled).await["state"], "CANCELLED");

    let id = begin(&template, "").await;
    let second =
        app.operator().query(&format!("mutation {{ rollOut(template: {:?}) {{ id }} }}", template.id)).await;
    let has_changed =
        async || !app.stored(bson::doc! {"definitions.link.changed_by": {"$exists": true}}).await.is_empty();
    eventually("a site has changed", has_changed).await;
    app.restart().await;

    assert_eq!(second.code(), "CONFLICT");
    assert_eq!(counts(&ended(&app, &id).await), [200, 0, 0]);
    for n in 0..200 {
        let site = app.site_named(&format!("{}-{n}", template.id));
        assert_eq!(items(&site.admin(), "things", "stars").await, json!([{"stars": 3}]));
    }
}

#[tokio::test]
async fn a_template_that_was_restored_in_place_mistakes_no_field_for_another() {
    let template = things(FIELDS, "read: ANYONE").await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, backup(&template).await).unwrap();
    alter(&template.admin(), r#"addFields: {name: "email", type: STRING, private: true}"#).await.data();
    let site = follower(&template).await;
    site.admin().insert("things", json!({"title": "Hello", "email": "secret"})).await;
    template
        .app
        .command(&["site", "restore", &template.id, file.path().to_str().unwrap(), "--replace"])
        .await
        .output();
    alter(&template.admin(), r#"addFields: {name: "subtitle", type: STRING}"#).await.data();

    assert_eq!(counts(&roll_out(&template, "").await), [0, 0, 1]);
    assert_eq!(counts(&roll_out(&template, "allowRemovals: true").await), [1, 0, 0]);

    alter(
        &template.admin(),
        r#"changeFields: [{name: "subtitle", rename: "lead"}, {name: "title", rename: "heading"}]"#,
    )
    .await
    .data();
    assert_eq!(counts(&roll_out(&template, "").await), [1, 0, 0]);
    assert_eq!(
        items(&site.visitor(), "things", "heading lead").await,
        json!([{"heading": "Hello", "lead": null}])
    );
}

#[tokio::test]
async fn a_site_s_draft_does_not_reach_live_through_a_rollout() {
    let template = things(FIELDS, "").await;
    let site = template.app.site().await;
    operate(&site, &format!("updateSite(ID, template: {:?}) {{ id }}", template.id)).await.data();
    let drafted = r#"{name: "wip", type: INT, required: true} {name: "title", type: STRING, label: "Mine"}"#;
    site.sandbox().admin().query(&define("things", drafted, "read: ANYONE, remove: ANYONE")).await.data();
    site.sandbox().admin().insert("things", json!({"wip": 1, "title": "Hello"})).await;

    assert_eq!(counts(&roll_out(&template, "").await), [1, 0, 0]);

    assert_eq!(pull(&site.admin()).await, pull(&template.admin()).await);
    assert_eq!(
        items(&site.sandbox().admin(), "things", "wip title").await,
        json!([{"wip": 1, "title": "Hello"}])
    );
}
