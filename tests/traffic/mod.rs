//! Page views and visits, from `/collect` to their metrics.

mod collecting;
mod countries;
mod keeping;
mod random_visits;

use reqwest::Method;
use serde_json::{Value, json};

use crate::app::{Answer, Caller, Site, TestApp, docs, eventually};

const TRACK: &str = r#"mutation { trackTraffic(domains: ["example.com"]) }"#;
const QUICK: [&str; 4] = ["--fold-delay-ms", "0", "--max-request-ms", "60000"];
const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0";

/// Posts as a browser would, with more headers. A `url` may be only a path.
async fn try_collect(caller: &Caller, mut body: Value, headers: &[(&str, &str)]) -> reqwest::Result<Answer> {
    if let Some(path) = body["url"].as_str().filter(|url| url.starts_with('/')) {
        body["url"] = json!(format!("https://example.com{path}"));
    }
    let mut caller = caller.clone();
    body["token"] = json!(caller.token.take());
    let agent = [("user-agent", FIREFOX)]
        .into_iter()
        .filter(|_| headers.iter().all(|(name, _)| *name != "user-agent"));
    let request = caller.request(Method::POST, "/collect").body(body.to_string());
    let request =
        headers.iter().copied().chain(agent).fold(request, |it, (name, value)| it.header(name, value));
    Answer::read(request.send().await?).await
}

async fn collect(caller: &Caller, body: Value) {
    let answer = try_collect(caller, body, &[]).await.unwrap();
    assert_eq!(answer.status, 202, "{}", answer.text);
}

async fn ask(site: &Site, metric: &str, fields: &str) -> Value {
    let query = format!(r#"{{ metric(name: "{metric}", from: "2017-01-01") {{ {fields} }} }}"#);
    site.admin().query(&query).await.data()["metric"].take()
}

/// Waits until the site has so many page views.
async fn counted(site: &Site, views: usize) {
    let count = async || ask(site, "pageviews", "total { count }").await["total"]["count"].as_u64().unwrap();
    eventually("the views are counted", async || count().await >= views as u64).await;
    assert_eq!(count().await, views as u64);
}

/// Each value of a segment with its count.
async fn counts(site: &Site, metric: &str, segment: &str) -> Value {
    let rows =
        ask(site, metric, &format!("breakdown(segment: {segment:?}) {{ rows {{ value count }} }}")).await;
    let rows = rows["breakdown"]["rows"].as_array().unwrap();
    Value::Object(
        rows.iter().map(|row| (row["value"].as_str().unwrap().into(), row["count"].clone())).collect(),
    )
}

#[tokio::test]
async fn the_manual_s_examples_run() {
    docs::run_examples("docs/traffic.md", &TestApp::shared().await.site().await).await;
}
