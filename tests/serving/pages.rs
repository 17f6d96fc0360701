//! What browsers are served, and what they let other sites' pages do.

use reqwest::Method;
use serde_json::json;

use super::WHO;
use crate::app::{Answer, Caller, TestApp};

async fn preflight(caller: &Caller, path: &str, origin: &str) -> Answer {
    let request = caller.request(Method::OPTIONS, path).header("origin", origin);
    Answer::to(request.header("access-control-request-headers", "authorization,content-type")).await
}

#[tokio::test]
async fn any_page_may_call_the_site_api_and_read_its_refusals_but_none_the_operators() {
    let app = TestApp::shared().await;
    let origin = "https://shop.example";

    let asked = preflight(&app.nobody(), "/graphql", origin).await;
    let request = app.nobody().request(Method::POST, "/graphql").header("origin", origin);
    let refused = Answer::to(request.json(&json!({"query": WHO}))).await;
    let operators = preflight(&app.operator(), "/graphql", origin).await;

    assert_eq!((asked.status, asked.header("access-control-allow-origin")), (204, Some("*")));
    assert_eq!(asked.header("access-control-allow-headers"), Some("authorization,content-type"));
    assert_eq!(asked.header("access-control-allow-credentials"), None);
    assert_eq!((refused.status, refused.header("access-control-allow-origin")), (401, Some("*")));
    assert_eq!(operators.header("access-control-allow-origin"), None);
}

#[tokio::test]
async fn listed_origins_shut_out_the_rest() {
    let app =
        TestApp::start_with(&["--cors-origin", "https://Shop.example:443/,http://localhost:5173"]).await;
    for (origin, allowed) in [
        ("https://shop.example", true),
        ("http://localhost:5173", true),
        ("https://shop.example.other.example", false),
        ("http://shop.example", false),
        ("null", false),
    ] {
        let answer = preflight(&app.nobody(), "/graphql", origin).await;

        assert_eq!(answer.header("access-control-allow-origin"), allowed.then_some(origin));
        assert_eq!(answer.header("vary"), Some("origin"));
    }
}

#[tokio::test]
async fn the_playground_is_served_under_a_strict_policy_and_revalidated() {
    let nobody = TestApp::shared().await.nobody();

    let page = nobody.get("/").await;
    let again =
        Answer::to(nobody.request(Method::GET, "/").header("if-none-match", page.header("etag").unwrap()))
            .await;
    let script =
        Answer::to(nobody.request(Method::GET, "/assets/index.js").header("accept-encoding", "gzip")).await;

    assert!(page.text.contains("</html>"));
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'self';"));
    assert_eq!((again.status, &*again.text), (304, ""));
    assert_eq!(script.header("content-type"), Some("text/javascript; charset=utf-8"));
    assert_eq!(script.header("content-encoding"), Some("gzip"));
}

#[tokio::test]
async fn a_production_server_hands_out_no_tokens() {
    let nobody = TestApp::shared().await.nobody();

    assert_eq!(nobody.get("/dev").await.body, json!({"enabled": false}));
    assert_eq!(
        Answer::to(nobody.request(Method::POST, "/dev/token").json(&json!({}))).await.code(),
        "FORBIDDEN"
    );
}

#[cfg(feature = "dev")]
#[tokio::test]
async fn a_dev_server_hands_out_tokens_to_its_own_page_alone() {
    let directory = tempfile::tempdir().unwrap();
    let flags = ["--log", "info", "--log-format", "json", "--data-dir", directory.path().to_str().unwrap()];
    let dev = crate::app::Process::start([&["dev"][..], &flags].concat()).await;
    // The first server to listen only makes the demo.
    crate::app::eventually("the demo exists", async || dev.logged("ready").len() == 2).await;
    let url = format!("http://{}", dev.logged("listening")[1]["site_address"].as_str().unwrap());
    let nobody = TestApp::shared().await.nobody().at(&url);
    let ask = async |headers: &[(&str, &str)]| {
        let request = nobody.request(Method::POST, "/dev/token").json(&json!({}));
        Answer::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
    };
    let rebound = [("host", "other.example:4000"), ("origin", "http://other.example:4000")];

    let token = ask(&[("origin", &url)]).await.body["token"].as_str().unwrap().to_owned();
    let who = TestApp::shared().await.bearer(&token).at(&url).query(WHO).await;

    assert_eq!(who.data()["site"], json!({"id": "demo", "database": "LIVE", "role": "ADMIN"}));
    for headers in [&rebound[..], &rebound[..1], &rebound[1..], &[("origin", "null")]] {
        let answer = ask(headers).await;
        assert_eq!((answer.status, answer.header("access-control-allow-origin")), (403, None));
    }
    assert_eq!(
        preflight(&nobody, "/dev/token", rebound[1].1).await.header("access-control-allow-origin"),
        None
    );
    dev.stop().await;
}
