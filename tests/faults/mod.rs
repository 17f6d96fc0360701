//! Servers and MongoDB come and go, and nothing that was acknowledged is lost or applied twice.

mod abandoned;
mod cached_reads;
#[cfg(target_os = "linux")]
mod clocks;
pub mod elections;
mod injection;
mod load;
mod near;
mod startup;

use std::time::Duration;

use allot_mongod::Mongod;

use serde_json::json;
use tokio::net::TcpStream;
use tokio::time::sleep;

pub use self::elections::Members;
use self::load::{DEFINITIONS, Failures, Load};
use crate::app::{Link, Proxy, TestApp, eventually, unique};
use crate::serving::Upload;

/// So that folds are among the work that a fault interrupts.
const FOLD_OFTEN: [&str; 2] = ["--fold-delay-ms", "100"];

#[tokio::test]
async fn a_server_starts_before_mongodb_and_becomes_ready_with_it() {
    let network = Proxy::to(Mongod::shared().address(), Link::Cut).await;
    let app = TestApp::launch(&network.uri_for(&unique("test")), &[]).await;

    assert_eq!([app.probe("/livez").await, app.probe("/readyz").await], [Some(200), Some(503)]);
    assert_eq!(app.gauge("allot_ready").await, 0.0);
    let early = app.site_named("shop").visitor().query("{ site { id } }").await;
    assert_eq!((early.status, early.code()), (503, "UNAVAILABLE"));
    assert!(!early.text.contains("127.0.0.1"));

    network.set(Link::Up);
    app.ready().await;
    app.site_with(DEFINITIONS).await;
}

#[tokio::test]
async fn a_server_that_is_still_waiting_for_mongodb_can_be_stopped() {
    let network = Proxy::to(Mongod::shared().address(), Link::Cut).await;
    let app = TestApp::launch(&network.uri_for(&unique("test")), &[]).await;
    app.probe("/livez").await;

    app.stop().await;

    assert_eq!(app.logged("stopped").len(), 1);
}

#[tokio::test]
async fn writes_ride_out_connections_that_are_cut_before_their_replies() {
    let network = Proxy::to(Mongod::shared().address(), Link::Up).await;
    let app = TestApp::start_on(&network.uri_for(&unique("test")), &FOLD_OFTEN).await;
    let site = app.site_with(DEFINITIONS).await;
    let load = Load::start(std::slice::from_ref(&site)).await;

    // The last outlasts the server's lease.
    for outage in [50, 50, 3_000] {
        network.set(Link::Deaf);
        sleep(Duration::from_millis(150)).await;
        network.set(Link::Cut);
        sleep(Duration::from_millis(outage)).await;
        network.set(Link::Up);
        load.progress().await;
    }

    assert_eq!(load.check(&site).await.dropped, 0);
}

#[tokio::test]
async fn the_time_limit_stands_still_while_a_sites_own_cluster_has_no_primary() {
    let network = Proxy::to(Mongod::shared().address(), Link::Up).await;
    let far = format!("far={}", network.uri_for(&unique("test")));
    let app = TestApp::start_with(&["--cluster", &far, "--max-request-ms", "2000"]).await;
    let admin = app.site_from(json!({"cluster": "far"})).await.admin();
    admin.query(DEFINITIONS).await.data();

    network.set(Link::Cut);
    let mend = async {
        sleep(Duration::from_secs(4)).await;
        network.set(Link::Up);
    };
    tokio::join!(admin.insert("notes", json!({"n": 1})), mend);

    assert_eq!(admin.query("{ notes_list { totalCount } }").await.data()["notes_list"]["totalCount"], 1);
}

#[tokio::test]
async fn a_rolling_restart_fails_no_write() {
    let first = TestApp::start_with(&[FOLD_OFTEN, ["--stop-delay-ms", "2000"]].concat()).await;
    let second = first.another().await;
    let site = first.site_with(DEFINITIONS).await;
    let load = Load::start(&[site.clone(), site.on(&second)]).await;

    for server in [&first, &second] {
        server.stop().await;
        load.progress().await;
        server.restart().await;
    }

    assert_eq!(load.check(&site).await, Failures::default());
}

#[tokio::test]
async fn a_killed_server_loses_no_write_that_it_acknowledged() {
    let first = TestApp::start_with(&[FOLD_OFTEN, abandoned::TIME_LIMIT].concat()).await;
    let site = first.site_with(DEFINITIONS).await;
    let survivor = site.on(&first.another().await);
    let load = Load::start(&[site, survivor.clone()]).await;

    first.kill();

    assert_eq!(load.check(&survivor).await.unknown, 0);
}

#[tokio::test]
async fn sigterm_turns_readiness_off_finishes_requests_and_closes_sockets() {
    let app = TestApp::start().await;
    let admin = app.site_with(DEFINITIONS).await.admin();
    let mut socket = admin.socket().await;
    let body = json!({"query": "mutation { notes_insert(item: {n: 7}) { n } }"}).to_string();
    let mut upload =
        Upload::begin(&admin, &format!("content-length: {}\r\nexpect: 100-continue", body.len())).await;
    upload.asked_to_continue().await;

    app.terminate();

    assert_eq!(socket.closed().await, 1001);
    assert_eq!([app.probe("/livez").await, app.probe("/readyz").await], [Some(200), Some(503)]);
    eventually("connections are refused", async || TcpStream::connect(app.address()).await.is_err()).await;
    upload.send(&body).await;
    assert!(upload.response().await.ends_with(r#"{"data":{"notes_insert":{"n":7}}}"#));
    assert!(app.exited().await.success());
}
