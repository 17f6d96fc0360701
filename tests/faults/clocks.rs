//! One server's clock is wrong.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::app::{Outcome, TestApp};
use crate::sites::shop::operate;

/// One more server, whose time of day is so many seconds ahead. It listens, but may not be ready.
async fn skewed(app: &TestApp, seconds: i64) -> TestApp {
    let directory = tempfile::tempdir().unwrap();
    let (library, source) =
        (directory.path().join("skew.so"), concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/faults/skew.c"));
    let mut compile = Command::new("cc");
    Outcome::of(compile.args(["-shared", "-fPIC", &format!("-DSKEW={seconds}"), source, "-o"]).arg(&library))
        .await
        .output();
    app.another_in(vec![("LD_PRELOAD", library.display().to_string())]).await
}

#[tokio::test]
async fn a_server_that_is_a_year_ahead_erases_nothing_and_is_not_ready() {
    let app = TestApp::start_with(&["--fold-delay-ms", "0"]).await;
    let define = r#"mutation { defineMetric(input: {name: "m", keepMonths: 3}) { name } }"#;
    let admin = app.site_with(define).await.admin();
    admin.query(r#"mutation { recordEvents(events: {metric: "m"}) { recorded } }"#).await.data();
    app.at_rest().await;

    let ahead = skewed(&app, 365 * 24 * 3600).await;
    tokio::time::sleep(Duration::from_secs(8)).await;

    let read = admin.query(r#"{ metric(name: "m") { complete total { count } } }"#).await;
    assert_eq!(read.data()["metric"], json!({"complete": true, "total": {"count": 1}}));
    assert_eq!(ahead.probe("/readyz").await, Some(503));
    crate::app::eventually("it has met MongoDB", async || {
        ahead.gauge("allot_clock_skew_seconds").await > 3e7
    })
    .await;
}

#[tokio::test]
async fn a_server_that_is_two_minutes_slow_revokes_a_token_of_half_a_minute_ago() {
    let site = TestApp::start().await.site().await;
    let slow = skewed(&site.app, -120).await;
    slow.ready().await;
    let old = site.claiming(json!({"iat": jiff::Timestamp::now().as_second() - 30}));
    old.query("{ site { id } }").await.data();

    operate(&site.on(&slow), "revokeTokens(ID) { id }").await.data();

    assert_eq!(old.query("{ site { id } }").await.code(), "UNAUTHENTICATED");
    site.on(&slow).admin().query("{ site { id } }").await.data();
}
