//! How fast writes by a filter are, in how much memory, and that they survive `kill -9`:
//! `cargo bench --bench bulk [-- --items N]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.

pub mod rig;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use self::rig::Rig;

const SITE: &str = "shop";
const PRODUCTS: &str = r#"mutation { createCollection(input: {name: "products", fields: [
    {name: "code", type: STRING, index: UNIQUE}, {name: "price", type: DECIMAL, index: SORTED},
    {name: "title", type: STRING}, {name: "n", type: INT}
]}) { name } }"#;
const INCREMENT: &str = "mutation { changed: products_updateMany(all: true, increment: {n: 1}) }";

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 300_000)]
    items: u64,
    /// Updates during which the server is killed, at least once each
    #[arg(long, default_value_t = 3)]
    kills: u64,
    /// `cargo test --all-targets` runs this too, without the flag.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { items, kills, bench: true } = Arguments::parse() else { return Ok(()) };
    // The time limit is for the counts that check the result.
    let mut rig = Rig::start(&["--open-pools", "1", "--max-request-ms", "60000"]).await?;
    rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": SITE})).await?;
    rig.ask(SITE, PRODUCTS, Value::Null).await?;
    fill(&rig, items).await?;
    println!(
        "\n| write | items | s | items a second | server's peak, MB |\n| --- | ---: | ---: | ---: | ---: |"
    );

    let usual = time(&mut rig, "`_updateMany`", INCREMENT, items).await?;
    let (mut done, mut deaths) = (1, 0);
    ensure!(count(&rig, json!({"n": {"eq": done}})).await? == items, "some items were missed");
    while done <= kills {
        _ = tokio::time::timeout(usual.mul_f64(rand::random()), rig.send(SITE, INCREMENT, Value::Null)).await;
        loop {
            rig.restart().await?;
            deaths += 1;
            if tokio::time::timeout(usual.mul_f64(1.5 * rand::random::<f64>()), rig.at_rest()).await.is_ok() {
                break;
            }
        }
        // A write whose server dies before its check has ended is not made at all.
        let unchanged = count(&rig, json!({"n": {"eq": done}})).await?;
        done += u64::from(unchanged == 0);
        let exact = count(&rig, json!({"n": {"eq": done}, "_revision": {"eq": done + 1}})).await?;
        ensure!(exact == items, "{exact} of {items} items were changed {done} times");
    }
    let reprice = r#"mutation { changed: products_updateMany(all: true, increment: {price: "1"}) }"#;
    time(&mut rig, "`_updateMany` of an indexed field", reprice, items).await?;
    time(&mut rig, "`_removeMany`", "mutation { changed: products_removeMany(all: true) }", items).await?;
    ensure!(count(&rig, json!({})).await? == 0, "some items are left");
    println!("\n{kills} updates went through {deaths} kills, and changed each item exactly once.");
    Ok(())
}

async fn fill(rig: &Rig, items: u64) -> Result<()> {
    let insert = "mutation($items: [Products_Input!]!) { products_insertMany(items: $items) { applied } }";
    let product =
        |n| json!({"code": format!("c{n}"), "price": n % 500, "title": format!("Tea tin no. {n}"), "n": 0});
    let batch = async |first: u64| {
        let products = Vec::from_iter((first..items.min(first + 1000)).map(product));
        rig.ask(SITE, insert, json!({"items": products})).await.map(drop)
    };
    stream::iter((0..items).step_by(1000)).map(batch).buffer_unordered(2).try_collect().await
}

/// Runs a write on a fresh server, so that the peak is its own, and prints its line of the table.
async fn time(rig: &mut Rig, name: &str, write: &str, items: u64) -> Result<Duration> {
    rig.restart().await?;
    let began = Instant::now();
    let answer = rig.ask(SITE, write, Value::Null).await?;
    let (took, peak) = (began.elapsed(), rig.server_peak_megabytes()?);
    ensure!(answer["changed"] == items, "wrong: {answer}");
    let seconds = took.as_secs_f64();
    println!("| {name} | {items} | {seconds:.1} | {:.0} | {peak} |", items as f64 / seconds);
    Ok(took)
}

async fn count(rig: &Rig, filter: Value) -> Result<u64> {
    let list = "query($filter: Products_Filter) { products_list(filter: $filter) { totalCount } }";
    let answer = rig.ask(SITE, list, json!({"filter": filter})).await?;
    Ok(serde_json::from_value(answer["products_list"]["totalCount"].clone())?)
}
