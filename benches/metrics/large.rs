//! The largest months, recorded and read through the API, with their answers checked.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bson::doc;
use futures::TryStreamExt;
use serde_json::Value;

use crate::rig::Rig;

const DASHBOARD: &str = r#"{ metric(name: "view", from: "2024-01-01", to: "2024-01-31") {
    total { count users }
    series { count users }
    breakdown(segment: "page") { rows { count } other { count } distinct }
} }"#;

/// Every event has a user of its own.
struct Case {
    name: &'static str,
    events: usize,
    /// An event's value and its day of the month, from its number.
    event: fn(usize) -> (String, usize),
}

const CASES: [Case; 2] = [
    Case {
        name: "1,000,000 values, 5,000,000 users",
        events: 5_000_000,
        event: |number| (format!("/shop/page-{}", number % 1_000_000), 1 + number * 31 / 5_000_000),
    },
    Case {
        name: "150,000 values of 2,000 bytes, 2,000 of them daily",
        events: 212_000,
        event: |number| {
            let value = if number < 62_000 { number / 31 } else { number - 62_000 };
            (format!("{value:08}").repeat(250), 1 + number % 31)
        },
    },
];

pub async fn run() -> Result<()> {
    println!(
        "\n| month | events | record and fold, s | names kept | largest document, MB | first dashboard, ms | next, ms | server's peak, MB |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for Case { name, events, event } in CASES {
        let rig = Rig::start(&[]).await?;
        let began = Instant::now();
        rig.record(events, |number| {
            let (page, day) = event(number);
            format!(r#"{{"metric":"view","at":"2024-01-{day:02}T12:00:00Z","user":"u{number}","segments":{{"page":"{page}"}}}}"#)
        })
        .await?;
        let recording = began.elapsed().as_secs();
        let (names, first) = dashboard(&rig, events as u64).await?;
        let (_, next) = dashboard(&rig, events as u64).await?;
        let (largest, peak) = (largest_document(&rig).await?, rig.server_peak_megabytes()?);
        println!("| {name} | {events} | {recording} | {names} | {largest:.1} | {first} | {next} | {peak} |");
    }
    Ok(())
}

/// How many values kept their names, and the milliseconds that the answer took.
async fn dashboard(rig: &Rig, events: u64) -> Result<(u64, u128)> {
    let began = Instant::now();
    let metric = &rig.ask(DASHBOARD).await?["metric"];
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
    ensure!(names >= 100_000, "only {names} values kept their names");
    Ok((names, took))
}

async fn largest_document(rig: &Rig) -> Result<f64> {
    let largest = doc! { "$group": { "_id": null, "bytes": { "$max": { "$bsonSize": "$$ROOT" } } } };
    let largest =
        rig.splits().aggregate([largest]).await?.try_next().await?.context("no splits were stored")?;
    Ok(f64::from(largest.get_i32("bytes")?) / 1e6)
}
