//! What `/collect` counts, and what it refuses.

use futures::StreamExt;
use reqwest::Method;
use serde_json::json;

use super::{FIREFOX, QUICK, TRACK, ask, collect, counted, counts, try_collect};
use crate::app::{Answer, TestApp};

#[tokio::test]
async fn a_view_has_its_path_and_the_source_of_its_visit() {
    let site = TestApp::start_with(&QUICK).await.site_with(TRACK).await;
    let [ann, bob, cyd] = ["192.0.2.1", "192.0.2.2", "192.0.2.3"].map(|address| site.visitor().from(address));

    collect(&ann, json!({"url": "/a?key=secret#top", "referrer": "https://www.search.example/q?tea"})).await;
    collect(&ann, json!({"url": "/b?utm_source=later", "referrer": "https://example.com/a"})).await;
    collect(
        &bob,
        json!({"url": "/a?utm_source=news+letter&utm_campaign=may", "referrer": "https://mail.example/"}),
    )
    .await;
    collect(&cyd, json!({"url": "https://shop.EXAMPLE.com:8443/a", "referrer": "https://blog.example.com/"}))
        .await;
    counted(&site, 4).await;

    assert_eq!(counts(&site, "pageviews", "page").await, json!({"/a": 3, "/b": 1}));
    assert_eq!(counts(&site, "pageviews", "source").await, json!({"search.example": 2, "news letter": 1}));
    assert_eq!(counts(&site, "visits", "campaign").await, json!({"may": 1}));
    assert_eq!(counts(&site, "visits", "bounced").await, json!({"true": 2, "false": 1}));
    for (segment, value) in [("device", "desktop"), ("browser", "Firefox"), ("os", "Linux")] {
        assert_eq!(counts(&site, "visits", segment).await, json!({value: 3}));
    }
    assert_eq!(site.admin().query("{ visitorsNow }").await.data()["visitorsNow"], 3);
    assert_eq!(site.visitor().query("{ visitorsNow }").await.code(), "FORBIDDEN");
    assert_eq!(site.sandbox().admin().query("{ visitorsNow }").await.data()["visitorsNow"], 0);
}

#[tokio::test]
async fn a_bad_call_gets_a_coded_error_and_a_robot_none_and_neither_counts() {
    let app = TestApp::start_with(&QUICK).await;
    let (site, untracked) = (app.site_with(TRACK).await, app.site().await);
    let (visitor, long) = (site.visitor(), format!("/{}", "x".repeat(3000)));

    for (caller, body, headers, code) in [
        (&visitor, json!({"url": "https://badexample.com/"}), &[][..], "FORBIDDEN"),
        (&visitor, json!({"url": "/"}), &[("origin", "https://elsewhere.example")], "FORBIDDEN"),
        (&visitor, json!({"url": "/"}), &[("origin", "null")], "BAD_INPUT"),
        (&untracked.visitor(), json!({"url": "/"}), &[], "FORBIDDEN"),
        (&visitor, json!({"url": "/", "user": "ann"}), &[], "FORBIDDEN"),
        (&visitor, json!({"url": "/", "address": "192.0.2.1"}), &[], "FORBIDDEN"),
        (&visitor, json!({"url": "/", "metric": "visits"}), &[], "FORBIDDEN"),
        (&visitor, json!({"url": "/", "metric": "other"}), &[], "NOT_FOUND"),
        (&visitor, json!({}), &[], "BAD_INPUT"),
        (&visitor, json!({"url": "example.com"}), &[], "BAD_INPUT"),
        (&visitor, json!({"url": "ftp://example.com/"}), &[], "BAD_INPUT"),
        (&visitor, json!({"url": "/", "referer": ""}), &[], "BAD_INPUT"),
        (&site.admin(), json!({"url": "/", "at": "yesterday"}), &[], "BAD_INPUT"),
        (&site.admin(), json!({"url": "/", "country": "Germany"}), &[], "BAD_INPUT"),
        (&site.admin(), json!({"url": "/", "at": "2999-01-01T00:00:00Z"}), &[], "LIMIT_EXCEEDED"),
        (&visitor, json!({"url": long}), &[], "LIMIT_EXCEEDED"),
        (&visitor, json!({"url": "/", "referrer": "x".repeat(40_000)}), &[], "LIMIT_EXCEEDED"),
        (&app.nobody(), json!({"url": "/"}), &[], "UNAUTHENTICATED"),
        (&app.bearer("nonsense"), json!({"url": "/"}), &[], "UNAUTHENTICATED"),
    ] {
        let answer = try_collect(caller, body.clone(), headers).await.unwrap();
        assert_eq!((answer.code(), answer.status / 100), (code, 4), "{:.100}", body.to_string());
    }
    let not_json = app.nobody().request(Method::POST, "/collect").body("url=/");
    assert_eq!(Answer::to(not_json).await.code(), "BAD_INPUT");
    for agent in ["Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)", "curl/8.5.0", ""]
    {
        assert_eq!(
            try_collect(&visitor, json!({"url": "/"}), &[("user-agent", agent)]).await.unwrap().status,
            202
        );
    }
    collect(&site.admin(), json!({"url": "/", "userAgent": "Googlebot/2.1"})).await;

    let (view, headers) = (json!({"url": "/last", "user": "ann", "country": "XX"}), [("user-agent", "node")]);
    assert_eq!(try_collect(&site.admin(), view, &headers).await.unwrap().status, 202);
    counted(&site, 1).await;
    assert_eq!(counts(&site, "pageviews", "page").await, json!({"/last": 1}));
    for segment in ["device", "country"] {
        assert_eq!(counts(&site, "pageviews", segment).await, json!({}));
    }
}

#[tokio::test]
async fn a_client_s_rate_applies() {
    let app = TestApp::start_with(&[&QUICK[..], &["--client-events-per-minute", "1"]].concat()).await;
    let site = app.site_with(TRACK).await;
    let flooder = site.visitor().from("192.0.2.1");
    collect(&site.visitor().from("192.0.2.2"), json!({"url": "/"})).await;
    collect(&flooder, json!({"url": "/"})).await;

    let refused = try_collect(&flooder, json!({"url": "/"}), &[]).await.unwrap();

    assert_eq!((refused.status, refused.code()), (429, "RATE_LIMITED"));
    let robot = try_collect(&flooder, json!({"url": "/"}), &[("user-agent", "Googlebot")]).await;
    assert_eq!(robot.unwrap().code(), "RATE_LIMITED");
    counted(&site, 2).await;
}

#[tokio::test]
async fn a_tracked_page_can_read_the_answer_whichever_origins_the_server_lists() {
    let site = TestApp::start_with(&[&QUICK[..], &["--cors-origin", "https://app.example"]].concat())
        .await
        .site_with(TRACK)
        .await;

    let answer = try_collect(&site.visitor(), json!({"url": "/"}), &[("origin", "https://example.com")])
        .await
        .unwrap();

    assert_eq!((answer.status, answer.header("access-control-allow-origin")), (202, Some("*")));
}

#[tokio::test]
async fn a_flood_of_campaigns_leaves_the_users_of_countries_known() {
    let site = TestApp::start_with(&[&QUICK[..], &["--max-segment-values", "1"]].concat())
        .await
        .site_with(TRACK)
        .await;
    let (admin, view) = (
        site.admin(),
        |n| json!({"url": format!("/?utm_campaign={n}"), "user": format!("{n}"), "country": "DE"}),
    );

    futures::stream::iter(0..1000).for_each_concurrent(32, |n| collect(&admin, view(n))).await;
    counted(&site, 1000).await;

    let fields = r#"campaigns: breakdown(segment: "campaign") { complete } countries: breakdown(segment: "country") { rows { users } }"#;
    let expected = json!({"campaigns": {"complete": false}, "countries": {"rows": [{"users": 1000}]}});
    assert_eq!(ask(&site, "pageviews", fields).await, expected);
}

#[tokio::test]
async fn a_page_s_own_event_has_the_user_of_its_views() {
    let site = TestApp::start_with(&QUICK).await.site_with(TRACK).await;
    site.admin().query(r#"mutation { defineMetric(input: {name: "signup", segments: "plan", record: ANYONE}) { name } }"#).await.data();
    let callers = [site.visitor().from("192.0.2.1"), site.member("ann"), site.visitor().from("192.0.2.2")];

    for caller in &callers {
        collect(caller, json!({"url": "/"})).await;
    }
    collect(&callers[0], json!({"url": "/", "metric": "signup", "segments": {"plan": "pro"}})).await;
    site.admin()
        .query(r#"mutation { recordEvents(events: {metric: "signup", user: "ann"}) { recorded } }"#)
        .await
        .data();
    counted(&site, 3).await;

    let funnel = site
        .admin()
        .query(r#"{ funnel(steps: [{metric: "pageviews"}, {metric: "signup"}]) { users } }"#)
        .await;
    assert_eq!(funnel.data()["funnel"], json!([{"users": 3}, {"users": 2}]));
}

#[tokio::test]
async fn a_nameless_visitor_is_a_new_user_each_day_and_in_each_site() {
    let app = TestApp::start_with(&QUICK).await;
    let sites = [app.site_with(TRACK).await, app.site_with(TRACK).await];

    for (site, at) in [(0, "01T23:50"), (0, "02T00:10"), (0, "02T09:00"), (1, "02T09:00")] {
        let view = json!({"url": "/", "at": format!("2024-01-{at}:00Z"), "address": "192.0.2.1", "userAgent": FIREFOX});
        collect(&sites[site].admin(), view).await;
    }
    counted(&sites[0], 3).await;

    assert_eq!(ask(&sites[0], "pageviews", "total { users }").await["total"]["users"], 2);
    assert_eq!(
        ask(&sites[0], "visits", "total { count sum }").await["total"],
        json!({"count": 2, "sum": "1200"})
    );
    let salts = app.stored(bson::doc! {"salt": {"$exists": true}}).await;
    let distinct = std::collections::HashSet::<_>::from_iter(
        salts.iter().map(|(_, it)| it.get_binary_generic("salt").unwrap()),
    );
    assert_eq!(distinct.len(), 3);
}
