//! No job blocks its site: not one that fails, not one that is slow, and not one whose server died.

use bson::doc;
use itertools::Itertools;
use serde_json::json;

use super::backups::backup;
use super::shop::{move_to, operate, reaches, show, start_move, stocked};
use crate::app::{Answer, Site, TestApp, eventually};
use crate::collections::{define, fill};

/// A failure that MongoDB's driver does not retry.
const UNKNOWN_ERROR: i32 = 8;

async fn alter(site: &Site, collection: &str, changes: &str) -> Answer {
    let alter = format!(
        r#"mutation {{ updateCollection(name: "{collection}", changes: {{{changes}}}) {{ name }} }}"#
    );
    site.admin().query(&alter).await
}

async fn can_change_copy_and_back_up(site: &Site, collection: &str) {
    alter(site, collection, r#"addFields: {name: "next", type: INT, default: 1}"#).await.data();
    let copy = format!(
        r#"mutation {{ copyItems(from: LIVE, to: SANDBOX, collections: "{collection}", mode: REPLACE, overwrite: true) {{ copied }} }}"#
    );
    site.admin().query(&copy).await.data();
    assert!(!backup(site).await.is_empty());
}

#[tokio::test]
async fn a_change_that_needs_more_indexes_than_mongodb_has_is_refused_beforehand() {
    let site = TestApp::start().await.site().await;
    move_to(&site, "storage: DEDICATED").await;
    let each = |settings: &str| (0..31).map(|n| format!(r#"{{name: "f{n}", {settings}}}"#)).join(",");
    site.admin().query(&define("things", &each("type: INT, index: SORTED"), "")).await.data();

    let answer = alter(&site, "things", &format!("changeFields: [{}]", each("index: UNIQUE"))).await;

    assert_eq!(answer.code(), "LIMIT_EXCEEDED");
    can_change_copy_and_back_up(&site, "things").await;
}

#[tokio::test]
async fn a_change_that_keeps_failing_is_undone_and_shown_to_the_operator() {
    let app = TestApp::start().await;
    let (site, items) = (stocked(&app, 5).await, app.pooled_items().await.namespace());
    let refuse_the_new_field = doc! {"collMod": &items.coll, "validator": {"f.k4": {"$exists": false}}};
    app.mongo().await.database(&items.db).run_command(refuse_the_new_field).await.unwrap();

    let answer = alter(&site, "products", r#"addFields: {name: "size", type: INT, default: 3}"#).await;

    assert_eq!(answer.code(), "INTERNAL");
    alter(&site, "brands", r#"label: "Brands""#).await.data();
    assert_eq!(
        site.admin().query(r#"{ products_get(id: "p0") { size } }"#).await.code(),
        "GRAPHQL_VALIDATION_FAILED"
    );
    let failed = show(&site, "failedJobs { kind state attempts }").await["failedJobs"].take();
    let undone = json!({"kind": "CHANGE_COLLECTION", "state": "UNDONE", "attempts": 3});
    assert!(failed.as_array().unwrap().contains(&undone), "{failed}");
    assert_eq!(
        app.operator().query("{ failedJobs { site } }").await.data()["failedJobs"][0]["site"],
        site.id
    );
    assert!(app.logged("a job failed").iter().any(|line| line["site"] == site.id));
    let scrape = async || app.operator().get("/metrics").await.text;
    eventually("the alert's gauge is up", async || {
        scrape().await.lines().any(|line| line.starts_with("allot_failed_jobs ") && !line.ends_with(" 0.0"))
    })
    .await;
    can_change_copy_and_back_up(&site, "products").await;
}

#[tokio::test]
async fn a_move_that_keeps_failing_is_undone_and_shown_to_the_operator() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let site = stocked(&app, 5).await;
    app.sabotage(Some(doc! {"failCommands": ["createIndexes"], "errorCode": UNKNOWN_ERROR})).await;

    reaches(&app, &start_move(&site, "storage: DEDICATED").await, &["FAILED"]).await;

    let undone = json!([{"kind": "MOVE", "state": "UNDONE"}]);
    eventually("it is shown", async || {
        show(&site, "failedJobs { kind state }").await["failedJobs"] == undone
    })
    .await;
    app.sabotage(None).await;
    can_change_copy_and_back_up(&site, "products").await;
}

#[tokio::test]
async fn a_change_does_not_wait_for_the_purge_of_a_removed_collection() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let (site, items) = (stocked(&app, 5).await, app.pooled_items().await);
    let namespace = items.namespace().to_string();
    let endless = doc! {"failCommands": ["delete"], "blockConnection": true, "blockTimeMS": 600_000, "namespace": namespace};
    app.sabotage(Some(endless)).await;
    site.admin().query(r#"mutation { removeCollection(name: "products") }"#).await.data();

    alter(&site, "brands", r#"addFields: {name: "size", type: INT, default: 3}"#).await.data();

    assert_eq!(items.count_documents(doc! {"_id._id": "p0"}).await.unwrap(), 1);
}

#[tokio::test]
async fn a_site_can_be_created_again_once_its_server_died_in_the_copy_of_its_template() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let (template, items) = (app.site_with(&define("things", "", "")).await, app.pooled_items().await);
    fill(&template.admin(), "things", 3_000, |_| json!({})).await;
    let input = json!({"id": "copy", "template": template.id, "templateItems": ["things"]});
    let slow = doc! {"failCommands": ["insert", "update"], "blockConnection": true, "blockTimeMS": 1_000, "namespace": items.namespace().to_string()};
    app.sabotage(Some(slow)).await;
    let (operator, create) =
        (app.operator(), "mutation($input: SiteInput!) { createSite(input: $input) { id } }");
    let kill = async {
        eventually("it has begun", async || {
            items.find_one(doc! {"_id.site": "copy"}).await.unwrap().is_some()
        })
        .await;
        app.kill();
    };
    assert!(tokio::join!(operator.try_query_with(create, json!({"input": input})), kill).0.is_err());
    app.sabotage(None).await;
    app.restart().await;

    let copy = app.site_from(input).await;

    assert_eq!(
        copy.admin().query("{ things_list { totalCount } }").await.data()["things_list"]["totalCount"],
        3_000
    );
}

#[tokio::test]
async fn a_site_is_created_although_its_record_is_rewritten_in_the_copy_of_its_template() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let (template, items) = (app.site_with(&define("things", "", "")).await, app.pooled_items().await);
    fill(&template.admin(), "things", 3, |_| json!({})).await;
    let sites = app
        .mongo()
        .await
        .database(&format!("{}_catalog", app.database))
        .collection::<bson::Document>("sites");
    let slow = doc! {"failCommands": ["insert"], "blockConnection": true, "blockTimeMS": 2_000, "namespace": items.namespace().to_string()};
    app.sabotage(Some(slow)).await;
    // As the job that removed an earlier site of this id does, when it ends.
    let rewrite = eventually("the record is there", async || {
        sites.update_one(doc! {"_id": "copy"}, doc! {"$inc": {"version": 1_i64}}).await.unwrap().matched_count
            == 1
    });

    let create = app.site_from(json!({"id": "copy", "template": template.id, "templateItems": ["things"]}));
    let (copy, ()) = tokio::join!(create, rewrite);

    let listed = copy.admin().query("{ things_list { totalCount } }").await.data();
    assert_eq!(listed["things_list"]["totalCount"], 3);
}

#[tokio::test]
async fn a_removed_sites_items_leave_the_pre_images_too_or_the_server_warns() {
    const WARNING: &str = "MongoDB may keep removed items as pre-images for over an hour";
    let (app, _mongod) = TestApp::alone(&[]).await;
    let (site, mongo) = (stocked(&app, 5).await, app.mongo().await);
    let expire_after = async |seconds: bson::Bson| {
        let options = doc! {"changeStreamOptions": {"preAndPostImages": {"expireAfterSeconds": seconds}}};
        mongo.database("admin").run_command(doc! {"setClusterParameter": options}).await.unwrap();
    };
    let images = mongo.database("config").collection::<bson::Document>("system.preimages");
    let kept = async || images.count_documents(doc! {"preImage._id.site": &site.id}).await.unwrap();
    operate(&site, "removeSite(ID)").await.data();
    app.at_rest().await;
    assert!(kept().await > 0 && app.logged(WARNING).is_empty());

    expire_after("off".into()).await;
    let warned = app.another().await;
    eventually("the server warns", async || !warned.logged(WARNING).is_empty()).await;

    expire_after(1.into()).await;
    eventually("the pre-images are gone", async || kept().await == 0).await;
}
