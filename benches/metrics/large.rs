//! The largest months, recorded and read through the API, with their answers checked.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bson::doc;
use futures::TryStreamExt;
use serde_json::Value;

use crate::shop::Shop;

const DASHBOARD: &str = r#"{ metric(name: "view", from: "2024-01-01", to: "2024-01-31") {
    total { count users }
    series { count users }
    breakdown(segment: "page") { rows { count } other { count } distinct }
} }"#;

/// Every event has a user of its own.
struct Case {
    name: &'static str,
    events: usize,
    /// An event's value and its day of the month, from its number and the number of events.
    event: fn(usize, usize) -> (String, usize),
}

const CASES: [Case; 2] = [
    Case {
        name: "five events for each value",
        events: 5_000_000,
        event: |number, events| (format!("/shop/page-{}", number % (events / 5)), 1 + number * 31 / events),
    },
    Case {
        name: "values of 2,000 bytes, one in 75 on every day",
        events: 168_000,
        event: |number, events| {
            let daily = events / 105;
            let value = if number < daily * 31 { number / 31 } else { number - daily * 30 };
            (format!("{value:08}").repeat(250), 1 + number % 31)
        },
    },
];

pub async fn run(shrink: usize) -> Result<()> {
    println!(
        "\n| month | events and users | record and fold, s | names kept | largest document, MB | first dashboard, ms | next, ms | server's peak, MB |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for Case { name, events, event } in CASES {
        let (events, kept) = (events / shrink, 100_000 / shrink);
        let shop = Shop::start(&["--max-segment-values", &kept.to_string()]).await?;
        let began = Instant::now();
        shop.record(events, |number| {
            let (page, day) = event(number, events);
            format!(r#"{{"metric":"view","at":"2024-01-{day:02}T12:00:00Z","user":"u{number}","segments":{{"page":"{page}"}}}}"#)
        })
        .await?;
        let recording = began.elapsed().as_secs();
        let (names, first) = dashboard(&shop, events as u64).await?;
        let (_, next) = dashboard(&shop, events as u64).await?;
        let (largest, peak) = (largest_document(&shop).await?, shop.server_peak_megabytes()?);
        println!("| {name} | {events} | {recording} | {names} | {largest:.1} | {first} | {next} | {peak} |");
        ensure!(names >= kept as u64, "only {names} values kept their names");
        ensure!(peak < 1000, "the server took {peak} MB");
    }
    Ok(())
}

/// How many values kept their names, and the milliseconds that the answer took.
async fn dashboard(shop: &Shop, events: u64) -> Result<(u64, u128)> {
    let began = Instant::now();
    let metric = &shop.ask(DASHBOARD).await?["metric"];
    let took = began.elapsed().as_millis();
    let sum = |list: &Value, field: &str| -> u64 {
        list.as_array().into_iter().flatten().filter_map(|entry| entry[field].as_u64()).sum()
    };
    let (total, breakdown) = (&metric["total"], &metric["breakdown"]);
    let names = breakdown["distinct"].as_u64().unwrap_or(0);
    ensure!(total["count"] == events && total["users"] == events, "wrong total: {total}");
    ensure!(
        sum(&metric["series"], "count") == events && sum(&metric["series"], "users") == events,
        "wrong series"
    );
    ensure!(
        breakdown["other"]["count"] == events - sum(&breakdown["rows"], "count"),
        "wrong rows: {breakdown}"
    );
    Ok((names, took))
}

async fn largest_document(shop: &Shop) -> Result<f64> {
    let largest = doc! { "$group": { "_id": null, "bytes": { "$max": { "$bsonSize": "$$ROOT" } } } };
    let largest =
        shop.splits().aggregate([largest]).await?.try_next().await?.context("no splits were stored")?;
    Ok(f64::from(largest.get_i32("bytes")?) / 1e6)
}
