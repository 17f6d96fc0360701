//! Suspension and revocation hold on every server as soon as they return.

use serde_json::json;

use super::shop::{contents, operate, stocked};
use crate::app::TestApp;

const WHO: &str = "{ site { id } }";

#[tokio::test]
async fn a_suspended_site_is_refused_everywhere_and_keeps_its_data() {
    let app = TestApp::start().await;
    let (site, neighbour) = (stocked(&app, 2).await, app.site().await);
    let elsewhere = site.on(&app.another().await);
    let before = contents(&elsewhere).await;

    let suspended = operate(&site, "updateSite(ID, suspended: true) { suspended }").await;

    assert_eq!(suspended.data()["updateSite"]["suspended"], true);
    assert_eq!(elsewhere.admin().query(WHO).await.code(), "SITE_SUSPENDED");
    assert_eq!(site.visitor().query(WHO).await.code(), "SITE_SUSPENDED");
    neighbour.visitor().query(WHO).await.data();
    operate(&site, "updateSite(ID, limits: {items: 9}) { id }").await.data();
    assert_eq!(site.admin().query(WHO).await.code(), "SITE_SUSPENDED");
    operate(&site, "updateSite(ID, suspended: false) { id }").await.data();
    assert_eq!(contents(&elsewhere).await, before);
}

#[tokio::test]
async fn revoking_refuses_a_token_of_a_moment_ago_and_takes_one_of_a_moment_later() {
    let app = TestApp::shared().await;
    let (site, neighbour) = (app.site().await, app.site().await.admin());
    let (old, undated) = (site.admin(), site.claiming(json!({"iat": null})));
    undated.query(WHO).await.data();

    operate(&site, "revokeTokens(ID) { id }").await.data();

    site.admin().query(WHO).await.data();
    neighbour.query(WHO).await.data();
    for caller in [old, undated] {
        let answer = caller.query(WHO).await;
        assert_eq!((answer.status, answer.code()), (401, "UNAUTHENTICATED"));
    }
    assert_eq!(operate(&app.site_named("nobody"), "revokeTokens(ID) { id }").await.code(), "SITE_NOT_FOUND");
}
