//! Traffic among a site's other things: its definitions, template, backups and erasures.

use bson::doc;
use serde_json::{Value, json};

use super::{QUICK, TRACK, ask, collect, counted, counts, try_collect};
use crate::app::{Site, TestApp, eventually};
use crate::sites::{backups, shop::operate};

const OFF: &str = "mutation { trackTraffic(domains: []) }";

async fn definitions(site: &Site) -> Value {
    site.admin().query("{ definitions }").await.data()["definitions"].take()
}

#[tokio::test]
async fn the_two_metrics_belong_to_the_tracking() {
    let app = TestApp::start_with(&QUICK).await;
    let (site, taken) = (
        app.site_with(TRACK).await,
        app.site_with(r#"mutation { defineMetric(input: {name: "visits"}) { name } }"#).await,
    );
    let (admin, remove) = (site.admin(), r#"mutation { removeMetric(name: "visits") }"#);
    collect(&site.visitor(), json!({"url": "/"})).await;

    assert_eq!(taken.admin().query(TRACK).await.code(), "CONFLICT");
    assert_eq!(definitions(&taken).await["metrics"], json!([{"name": "visits"}]));
    assert_eq!(site.sandbox().admin().query(OFF).await.code(), "FORBIDDEN");
    assert_eq!(
        admin.query(r#"mutation { trackTraffic(domains: "https://example.com") }"#).await.code(),
        "BAD_INPUT"
    );
    assert_eq!(admin.query(remove).await.code(), "CONFLICT");
    let narrow = r#"mutation { defineMetric(input: {name: "visits", segments: ["page"]}) { name } }"#;
    assert_eq!(admin.query(narrow).await.code(), "BAD_INPUT");
    let record =
        r#"mutation { recordEvents(events: {metric: "pageviews", segments: {x: 1}}) { rejected { code } } }"#;
    assert_eq!(admin.query(record).await.data()["recordEvents"]["rejected"], json!([{"code": "FORBIDDEN"}]));

    admin.query(OFF).await.data();
    assert_eq!(try_collect(&site.visitor(), json!({"url": "/"}), &[]).await.unwrap().code(), "FORBIDDEN");
    counted(&site, 1).await;
    admin.query(remove).await.data();
    admin.query(TRACK).await.data();
    collect(&site.visitor(), json!({"url": "/again"})).await;
    counted(&site, 2).await;
    assert_eq!(counts(&site, "visits", "page").await, json!({"/again": 1}));
}

#[tokio::test]
async fn a_file_a_template_and_a_rollout_carry_the_tracking() {
    let app = TestApp::start_with(&QUICK).await;
    let template = app.site().await;
    let early = app.site_from(json!({"template": template.id})).await;
    early.admin().query(r#"mutation { trackTraffic(domains: "own.example") }"#).await.data();
    template.admin().query(TRACK).await.data();
    let (late, applied) = (app.site_from(json!({"template": template.id})).await, app.site().await);

    let apply = "mutation($file: JSON!) { applyDefinitions(definitions: $file) { changes { path } } }";
    for changes in [3, 0] {
        let plan =
            applied.admin().query_with(apply, json!({"file": definitions(&template).await})).await.data();
        assert_eq!(plan["applyDefinitions"]["changes"].as_array().unwrap().len(), changes, "{plan}");
    }
    app.command(&["site", "roll-out", &template.id]).await.output();

    assert_eq!(definitions(&early).await["traffic"], json!({"domains": ["example.com", "own.example"]}));
    for site in [early, late, applied] {
        collect(&site.visitor(), json!({"url": "/"})).await;
        counted(&site, 1).await;
    }
}

#[tokio::test]
async fn open_visits_are_backed_up_and_salts_are_not_and_both_go_with_the_site() {
    let app = TestApp::start_with(&QUICK).await;
    let (site, copy) = (app.site_with(TRACK).await, app.site_named("copy"));
    for caller in [site.visitor(), site.member("ann")] {
        collect(&caller, json!({"url": "/"})).await;
    }
    counted(&site, 2).await;

    let backup = backups::backup(&site).await;
    let salts = app.stored(doc! {"salt": {"$exists": true}}).await;
    let salt = salts[0].1.get_binary_generic("salt").unwrap();
    assert!(!backup.windows(salt.len()).any(|bytes| bytes == salt));
    assert_eq!(backups::restore(&copy, backup).await.status, 200);
    collect(&copy.member("ann"), json!({"url": "/next"})).await;
    counted(&copy, 3).await;
    assert_eq!(counts(&copy, "visits", "bounced").await, json!({"true": 1, "false": 1}));

    operate(&site, "removeSite(ID)").await.data();
    let left = doc! {"$or": [{"salt": {"$exists": true}}, {"_id": {"$regex": format!("^{}@", site.id)}}]};
    eventually("nothing is left", async || app.stored(left.clone()).await.is_empty()).await;
}

#[tokio::test]
async fn erasing_and_clearing_reach_waiting_views_and_open_visits() {
    let site = TestApp::start_with(&["--fold-delay-ms", "3600000", "--max-request-ms", "60000"])
        .await
        .site_with(TRACK)
        .await;
    let view = async |user: &str, at: &str| {
        collect(&site.admin(), json!({"url": "/", "user": user, "at": format!("2024-01-{at}:00Z")})).await;
    };
    for (user, at) in [("ann", "01T10:00"), ("bob", "01T10:00"), ("cyd", "02T10:00")] {
        view(user, at).await;
    }

    site.admin().query(r#"mutation { eraseMember(id: "ann") { items } }"#).await.data();
    view("bob", "01T10:05").await;
    site.admin()
        .query(r#"mutation { clearMetric(name: "visits", from: "2024-01-02", to: "2024-01-02") }"#)
        .await
        .data();

    let total = "total { count sum users }";
    assert_eq!(ask(&site, "pageviews", total).await["total"], json!({"count": 4, "sum": "0", "users": 2}));
    assert_eq!(ask(&site, "visits", total).await["total"], json!({"count": 2, "sum": "300", "users": 1}));
}

#[tokio::test]
async fn a_visit_that_is_over_is_folded_with_no_further_view() {
    let app = TestApp::start_with(&[&QUICK[..], &["--visit-wait-seconds", "1"]].concat()).await;
    let site = app.site_with(TRACK).await;

    collect(&site.admin(), json!({"url": "/", "user": "ann", "at": "2024-01-01T10:00:00Z"})).await;

    eventually("the inbox is empty", async || {
        app.stored(doc! {"pending": {"$exists": true}}).await.is_empty()
    })
    .await;
    assert_eq!(counts(&site, "visits", "bounced").await, json!({"true": 1}));
}
