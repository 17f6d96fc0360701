//! Two months of the demo's traffic, sent to `/collect` as a backend would send its history.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};

use crate::commands::client::Client;

/// The month before is there to compare with.
const DAYS: i64 = 60;
const VISITORS: usize = 420;
const VISITS_AT_ONCE: usize = 16;
/// What is listed more often is drawn more often.
const COUNTRIES: [&str; 13] = ["US", "US", "US", "US", "GB", "GB", "GB", "DE", "DE", "FR", "JP", "BR", "NL"];
const REFERRERS: [&str; 9] = [
    "",
    "",
    "",
    "https://www.google.com/",
    "https://www.google.com/",
    "https://www.google.com/",
    "https://duckduckgo.com/",
    "https://www.reddit.com/",
    "https://www.instagram.com/",
];
/// The ways through the shop. One that ends with the thanks is a sale.
const WAYS: [&[&str]; 12] = [
    &["/"],
    &["/"],
    &["/blog/brewing-sencha"],
    &["/blog/brewing-sencha"],
    &["/blog/first-flush"],
    &["/", "/about"],
    &["/", "/shop"],
    &["/blog/first-flush", "/shop", "/shop/darjeeling"],
    &["/shop/matcha?utm_source=newsletter&utm_campaign=new-harvest", "/shop"],
    &["/", "/shop", "/shop/sencha", "/cart"],
    &["/shop/matcha", "/cart", "/thanks"],
    &["/", "/shop", "/shop/assam", "/cart", "/thanks"],
];
const AGENTS: [&str; 6] = [
    "(iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Version/18.1 Mobile/15E148 Safari/604.1",
    "(iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Version/18.1 Mobile/15E148 Safari/604.1",
    "(Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Mobile Safari/537.36",
    "(Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
    "(Macintosh; Intel Mac OS X 10.15; rv:133.0) Gecko/20100101 Firefox/133.0",
    "(iPad; CPU OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Version/18.1 Mobile/15E148 Safari/604.1",
];

pub struct Visit {
    pub user: String,
    pub country: &'static str,
    pub end: Timestamp,
    pub has_bought: bool,
    views: Vec<Value>,
}

/// Visits that grow in number, and swell once a week.
pub fn visits(random: &mut SmallRng) -> Vec<Visit> {
    let (now, mut visits) = (Timestamp::now(), Vec::new());
    for days_ago in (0..=DAYS).rev() {
        for _ in 0..random.random_range(18..24) - days_ago / 6 + if days_ago % 7 < 2 { 8 } else { 0 } {
            let mut at =
                now - SignedDuration::from_mins(days_ago * 24 * 60 + random.random_range(15..24 * 60));
            let (visitor, way) = (random.random_range(0..VISITORS), WAYS[random.random_range(0..WAYS.len())]);
            let (user, country) = (format!("visitor-{visitor}"), COUNTRIES[visitor % COUNTRIES.len()]);
            let (agent, referrer) =
                (format!("Mozilla/5.0 {}", AGENTS[visitor % AGENTS.len()]), REFERRERS.choose(random));
            let view = |path| {
                at += SignedDuration::from_secs(random.random_range(10..150));
                let url = format!("http://localhost{path}");
                json!({"url": url, "referrer": referrer, "at": at, "user": user, "country": country, "userAgent": agent})
            };
            let views = way.iter().map(view).collect();
            visits.push(Visit { user, country, end: at, has_bought: way.ends_with(&["/thanks"]), views });
        }
    }
    visits
}

/// Returns once the metrics show them.
pub async fn send(admin: &Client, visits: &[Visit]) -> Result<()> {
    let token = &admin.token()?;
    let send = async |visit: &Visit| {
        for mut view in visit.views.iter().cloned() {
            view["token"] = json!(token);
            admin.send(admin.request(Method::POST, &["collect"])?.json(&view)).await?;
        }
        anyhow::Ok(())
    };
    stream::iter(visits).map(send).buffer_unordered(VISITS_AT_ONCE).try_collect::<()>().await?;
    let views: usize = visits.iter().map(|visit| visit.views.len()).sum();
    let count = r#"{ metric(name: "pageviews", lastDays: 70) { total { count } } }"#;
    for _ in 0..100 {
        if admin.graphql::<Value>(count, json!({})).await?["total"]["count"] == views {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}
