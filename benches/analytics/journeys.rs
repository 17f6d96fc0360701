//! A funnel and a year's retention over 1,000,000 users.

use std::time::Instant;

use anyhow::{Result, ensure};
use jiff::{ToSpan, civil::date};
use serde_json::Value;

use crate::shop::Shop;
use crate::times::Times;

const YEAR: &str = r#"from: "2024-01-01", to: "2024-12-31""#;

pub async fn run(shrink: usize) -> Result<bool> {
    let (users, mut shop) = (1_000_000 / shrink, Shop::start(&["--max-request-ms", "60000"]).await?);
    // Each step's metric, the share of users who take it, and how many days after their first view.
    for (metric, one_in, later) in
        [("view", 1, 0), ("view", 2, 35), ("view", 4, 70), ("cart", 2, 1), ("order", 10, 3)]
    {
        let event = |number: usize| {
            let user = number * one_in;
            let day = date(2024, 1, 1) + ((user * 290 / users) as i64 + later).days();
            format!(r#"{{"metric":"{metric}","at":"{day}T12:00:00Z","user":"{user}"}}"#)
        };
        shop.record(users / one_in, event).await?;
    }

    println!("\n| question | on a new server, ms | median after that, ms | server's peak, MB |");
    println!("| --- | ---: | ---: | ---: |");
    let (steps, mut met) = (r#"[{metric: "view"}, {metric: "cart"}, {metric: "order"}]"#, true);
    for (name, field, expected) in [
        (
            "a funnel of three steps",
            format!("funnel(steps: {steps}, {YEAR}) {{ users }}"),
            users + users / 2 + users / 10,
        ),
        (
            "a year's retention by week",
            format!(r#"retention(start: {{metric: "view"}}, {YEAR}) {{ users returned }}"#),
            users,
        ),
    ] {
        shop.restart().await?;
        let ask = async |_| shop.ask(&format!("{{ rows: {field} }}")).await;
        let began = Instant::now();
        let answer: Value = ask(0).await?;
        let (first, median) = (began.elapsed().as_millis(), Times::of(5, ask).await?.milliseconds(50));
        let counted: u64 =
            answer["rows"].as_array().into_iter().flatten().filter_map(|row| row["users"].as_u64()).sum();
        ensure!(counted == expected as u64, "{name}: {answer}");
        let peak = shop.server_peak_megabytes()?;
        println!("| {name} | {first} | {median:.0} | {peak} |");
        met &= first < 1000 && peak < 500;
    }
    Ok(met)
}
