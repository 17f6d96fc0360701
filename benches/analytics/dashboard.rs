//! A site's whole dashboard over a month of 1,000,000 page views, with and without filters.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::shop::Shop;
use crate::times::Times;
use crate::views::{AGENTS, Connection, TRACK, address, skewed};

const DASHBOARD: &str = r#"query($filter: [SegmentCondition!]) {
    visitorsNow
    views: metric(name: "pageviews", from: "2024-01-01", to: "2024-01-31", filter: $filter) {
        complete total { count users } previous { total { count users } } series { label count users }
        pages: breakdown(segment: "page", orderBy: USERS) { ...Top }
    }
    visits: metric(name: "visits", from: "2024-01-01", to: "2024-01-31", filter: $filter) {
        complete total { count avg } previous { total { count avg } }
        bounces: breakdown(segment: "bounced") { rows { value count } }
        sources: breakdown(segment: "source", orderBy: USERS) { ...Top }
        countries: breakdown(segment: "country", orderBy: USERS) { ...Top }
        devices: breakdown(segment: "device", orderBy: USERS) { ...Top }
    }
} fragment Top on Breakdown { rows { value count users } }"#;

pub async fn run(shrink: usize) -> Result<bool> {
    let (shop, began) = (Shop::start(&["--max-request-ms", "60000"]).await?, Instant::now());
    shop.ask(TRACK).await?;
    let views = send(&shop, 1_000_000 / shrink).await?;
    shop.folded().await?;
    println!("\n{views} page views took {:.0} s to send and fold.", began.elapsed().as_secs_f64());

    println!("| filter | page views | first dashboard, ms | median, ms | over that with none |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let mobile = json!({"segment": "device", "in": "mobile"});
    let mut medians = Vec::new();
    for (name, filter) in [
        ("none", json!([])),
        ("two countries, and mobile", json!([{"segment": "country", "in": ["AA", "AB"]}, mobile])),
        ("pages under /blog, and mobile", json!([{"segment": "page", "startsWith": "/blog"}, mobile])),
        (
            "direct, and not one page",
            json!([{"segment": "source", "isNull": true}, {"segment": "page", "notIn": "/blog/0"}]),
        ),
    ] {
        let ask = async |_| crate::rig::Rig::ask(&shop, "shop", DASHBOARD, json!({"filter": filter})).await;
        let began = Instant::now();
        let answer: Value = ask(0).await?;
        let (first, median) = (began.elapsed().as_millis(), Times::of(9, ask).await?.milliseconds(50));
        let count = &answer["views"]["total"]["count"];
        ensure!(answer["views"]["complete"] == true && answer["visits"]["complete"] == true, "{answer}");
        ensure!((*count == views) == medians.is_empty() && *count != 0, "{name}: {count} page views");
        medians.push(median);
        println!("| {name} | {count} | {first} | {median:.0} | {:.1} |", median / medians[0]);
    }
    println!("The server peaked at {} MB.", shop.server_peak_megabytes()?);
    Ok(medians.iter().all(|median| *median <= 3.0 * medians[0]))
}

/// Visits of one to five views among 2,000 pages, from 100 sources and 60 countries, in time order.
async fn send(shop: &Shop, views: usize) -> Result<usize> {
    let (sent, token, first) =
        (Cell::new(0), shop.admin_token("shop")?, "2024-01-01T00:00:00Z".parse::<Timestamp>()?);
    let client = async || {
        let mut connection = Connection::open(shop.site_address).await?;
        while let number = sent.get()
            && number < views
        {
            let length = rand::random_range(1..=5);
            sent.set(number + length);
            let country = skewed(60) as u8;
            let visitor = format!(
                r#""token":"{token}","address":"{}","userAgent":"{}","country":"{}{}","referrer":"{}""#,
                address(number),
                AGENTS[skewed(AGENTS.len())],
                char::from(b'A' + country / 20),
                char::from(b'A' + country % 20),
                if rand::random_bool(0.4) {
                    String::new()
                } else {
                    format!("https://s{}.example/", skewed(100))
                },
            );
            for step in 0..length {
                let (at, page) =
                    (first + ((number * 30 * 86_400 / views + 45 * step) as i64).seconds(), skewed(2000));
                let section = ["blog", "shop"][page % 2];
                let body =
                    format!(r#"{{{visitor},"at":"{at}","url":"https://example.com/{section}/{page}"}}"#);
                connection.post("/collect", "", &body, " 202 ").await?;
            }
        }
        anyhow::Ok(())
    };
    try_join_all((0..128).map(|_| client())).await?;
    Ok(sent.get())
}
