//! What history costs and how fast webhooks are delivered: `cargo bench --bench journal`.
//!
//! It runs its own MongoDB, server and receiver on loopback. `ALLOT_BIN` names another build of the server.

pub mod rig;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::rig::Rig;

const SITE: &str = "journal";
const CALLS: u64 = 1000;
const ROUNDS: u64 = 6;
const MESSAGES_PER_SECOND: u32 = 1000;

#[derive(Parser)]
struct Arguments {
    /// How many items are removed and restored
    #[arg(long, default_value_t = 100_000)]
    items: u64,
    /// For how long messages are written
    #[arg(long, default_value_t = 30)]
    seconds: u32,
    /// `cargo test --all-targets` runs this too, without the flag.
    #[arg(long, hide = true)]
    bench: bool,
}

async fn create(rig: &Rig, name: &str, history_days: u32) -> Result<()> {
    let fields = r#"[{name: "title", type: STRING}, {name: "n", type: INT}]"#;
    let input = format!("{{name: {name:?}, fields: {fields}, historyDays: {history_days}}}");
    rig.ask(SITE, &format!("mutation {{ createCollection(input: {input}) {{ name }} }}"), Value::Null)
        .await
        .map(drop)
}

fn item(n: u64) -> Value {
    json!({"_id": n, "title": format!("The item of the number {n}, with a title of a usual length"), "n": n})
}

fn insert_many(name: &str) -> String {
    format!("mutation($items: [{name}_Input!]!) {{ {name}_insertMany(items: $items) {{ applied }} }}")
}

/// Returns the cost of an insert and of an update with history, each over that without.
async fn cost_of_history(rig: &Rig) -> Result<[f64; 2]> {
    create(rig, "Without", 0).await?;
    create(rig, "With", 7).await?;
    let (http, token, mut micros) = (rig::http_client()?, rig.admin_token(SITE)?, [[0.0; 2]; 2]);
    let cpu = async || anyhow::Ok(rig.server_cpu()? + rig.mongod_cpu().await?);
    for (round, verb, kept) in itertools::iproduct!(0..ROUNDS, 0..2, 0..2) {
        let name = ["Without", "With"][kept];
        let query = [
            format!("mutation($item: {name}_Input!) {{ {name}_insert(item: $item) {{ n }} }}"),
            format!("mutation($id: ID!) {{ {name}_update(id: $id, increment: {{n: 1}}) {{ n }} }}"),
        ];
        let call = async |n| {
            let body = rig::body(&query[verb], json!({"item": item(n), "id": n}));
            rig::data(&rig::post(&http, rig.site_address, &token, body).await?).map(drop)
        };
        let before = cpu().await?;
        stream::iter(round * CALLS..(round + 1) * CALLS)
            .map(call)
            .buffer_unordered(16)
            .try_collect::<()>()
            .await?;
        micros[verb][kept] += (cpu().await? - before).as_secs_f64() * 1e6 / (CALLS * ROUNDS) as f64;
    }
    println!("\n| write | CPU without history, µs | with, µs | ratio |\n| --- | ---: | ---: | ---: |");
    for (verb, [without, with]) in ["insert", "update"].into_iter().zip(micros) {
        println!("| {verb} | {without:.0} | {with:.0} | {:.2} |", with / without);
    }
    Ok(micros.map(|[without, with]| with / without))
}

async fn remove_and_restore(rig: &Rig, items: u64) -> Result<()> {
    create(rig, "Many", 7).await?;
    for first in (0..items).step_by(1000) {
        let batch = Vec::from_iter((first..items.min(first + 1000)).map(item));
        rig.ask(SITE, &insert_many("Many"), json!({"items": batch})).await?;
    }
    let export = async || {
        let request = rig::http_client()?.get(format!("http://{}/collections/Many/export", rig.site_address));
        anyhow::Ok(
            request.bearer_auth(rig.admin_token(SITE)?).send().await?.error_for_status()?.text().await?,
        )
    };
    let (before, as_of, began) = (export().await?, Timestamp::now(), Instant::now());
    rig.ask(SITE, "mutation { Many_removeMany(all: true) }", Value::Null).await?;
    let removal = began.elapsed();
    let restore = r#"mutation($at: DateTime!) { restoreItems(collection: "Many", asOf: $at) { restored } }"#;
    let restored = rig.ask(SITE, restore, json!({"at": as_of})).await?["restoreItems"]["restored"].take();
    let (restore, peak) = (began.elapsed() - removal, rig.server_peak_megabytes()?);
    println!(
        "\n{restored} items were removed in {removal:.1?} and restored in {restore:.1?}, within {peak} MB."
    );
    ensure!(restored == items && export().await? == before, "the export differs");
    Ok(())
}

/// Writes at a steady rate, so many items in a call. Returns the messages a second and their median delay in milliseconds.
async fn deliver(rig: &Rig, per_call: u32, seconds: u32) -> Result<(f64, i64)> {
    let (name, delays) = (format!("Told{per_call}"), Arc::new(Mutex::new(Vec::new())));
    let (listener, heard) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, delays.clone());
    let input =
        json!({"name": name, "url": format!("http://{}", listener.local_addr()?), "collections": name});
    let receive = async move |axum::Json(message): axum::Json<Value>| {
        let written = message["timestamp"].as_str().and_then(|it| it.parse::<Timestamp>().ok());
        heard
            .lock()
            .extend(written.map(|written| Timestamp::now().as_millisecond() - written.as_millisecond()));
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    create(rig, &name, 7).await?;
    rig.ask(
        SITE,
        "mutation($input: WebhookInput!) { defineWebhook(input: $input) { name } }",
        json!({"input": input}),
    )
    .await?;

    let (http, token, total) = (rig::http_client()?, rig.admin_token(SITE)?, seconds * MESSAGES_PER_SECOND);
    let (began, items) =
        (tokio::time::Instant::now(), vec![json!({"title": "An order", "n": 1}); per_call as usize]);
    let body = rig::body(&insert_many(&name), json!({"items": items}));
    let call = async |n: u32| {
        tokio::time::sleep_until(began + Duration::from_secs(1) * n / MESSAGES_PER_SECOND).await;
        rig::data(&rig::post(&http, rig.site_address, &token, body.clone()).await?).map(drop)
    };
    stream::iter((0..total).step_by(per_call as usize))
        .map(call)
        .buffer_unordered(16)
        .try_collect::<()>()
        .await?;
    while delays.lock().len() < total as usize {
        ensure!(began.elapsed().as_secs() < u64::from(10 * seconds), "the messages do not arrive");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let (rate, mut delays) = (f64::from(total) / began.elapsed().as_secs_f64(), delays.lock());
    delays.sort_unstable();
    let [median, p99] = [50, 99].map(|percent| delays[delays.len() * percent / 100]);
    println!("| {per_call} | {rate:.0} | {median} | {p99} |");
    Ok((rate, median))
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { items, seconds, bench: true } = Arguments::parse() else { return Ok(()) };
    let rig = Rig::start(&["--open-pools", "1", "--webhook-allow", "127.0.0.1"]).await?;
    rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": SITE})).await?;
    let [insert, update] = cost_of_history(&rig).await?;
    println!(
        "\n| items in a write | messages a second | median delay, ms | p99, ms |\n| ---: | ---: | ---: | ---: |"
    );
    let delivered = [deliver(&rig, 1, seconds).await?, deliver(&rig, 10, seconds).await?];
    remove_and_restore(&rig, items).await?;
    // The two kinds of insert run the same code, so they differ by the machine's noise.
    ensure!(insert < 1.1 && update <= 2.0, "history costs more than its aim");
    let keeps_up =
        |(rate, median): &(f64, i64)| *rate > 0.99 * f64::from(MESSAGES_PER_SECOND) && *median < 200;
    ensure!(delivered.iter().all(keeps_up), "deliveries miss their aim");
    Ok(())
}
