//! The rate of `/collect` beside that of one event a call through GraphQL, each to one of 1,000 sites.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use rand::random_range;
use serde_json::{Value, json};

use crate::rig::Rig;
use crate::views::{AGENTS, Connection, TRACK, address, skewed};

const CONNECTIONS: usize = 32;
const DEFINE: &str = r#"mutation { defineMetric(input: {
    name: "purchase", segments: ["country", "product", "page"], record: ANYONE, minValue: 0, maxValue: 1000
}) { name } }"#;

pub async fn run(shrink: usize) -> Result<bool> {
    let (sites, time) = (1000 / shrink, Duration::from_secs(30) / shrink as u32);
    let rig = Rig::start(&["--country-header", "country"]).await?;
    let create = "mutation($inputs: [SiteInput!]!) { createSites(inputs: $inputs) { applied } }";
    rig.operate(create, json!({"inputs": {"id": "template"}})).await?;
    for definition in [TRACK, DEFINE] {
        rig.ask("template", definition, Value::Null).await?;
    }
    let ids = Vec::from_iter((0..sites).map(|at| format!("blog-{at}")));
    rig.operate(
        create,
        json!({"inputs": Vec::from_iter(ids.iter().map(|id| json!({"id": id, "template": "template"})))}),
    )
    .await?;
    let tokens =
        ids.iter().map(|id| rig.token(json!({"role": "visitor", "site": id}))).collect::<Result<Vec<_>>>()?;

    println!("\n| call | a second | with the folding that was left | server's CPU, µs | MongoDB's CPU, µs |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let mut rates = Vec::new();
    for metric in ["purchase", "pageviews"] {
        let warming = load(&rig, &tokens, metric, time / 6).await?;
        rig.folded().await?;
        let (before, began) = ([rig.server_cpu()?, rig.mongod_cpu().await?], Instant::now());
        let calls = load(&rig, &tokens, metric, time).await?;
        rig.folded().await?;
        let [rate, in_all] = [time, began.elapsed()].map(|took| calls as f64 / took.as_secs_f64());
        let after = [rig.server_cpu()?, rig.mongod_cpu().await?];
        let [server, mongod] = [0, 1].map(|at| (after[at] - before[at]).as_micros() / calls as u128);
        println!("| {metric} | {rate:.0} | {in_all:.0} | {server} | {mongod} |");
        let (count, mut stored) = (format!("{{ metric(name: {metric:?}) {{ total {{ count }} }} }}"), 0);
        for id in &ids {
            stored +=
                rig.ask(id, &count, Value::Null).await?["metric"]["total"]["count"].as_u64().unwrap_or(0);
        }
        ensure!(stored == (warming + calls) as u64, "{stored} of {} calls were counted", warming + calls);
        rates.push(rate);
    }
    println!("The server peaked at {} MB.", rig.server_peak_megabytes()?);
    Ok(2.0 * rates[1] >= rates[0])
}

/// Returns how many calls were answered.
async fn load(rig: &Rig, tokens: &[String], metric: &str, time: Duration) -> Result<usize> {
    let end = Instant::now() + time;
    let client = async || {
        let (mut connection, mut calls) = (Connection::open(rig.site_address).await?, 0);
        while Instant::now() < end {
            let (token, visitor) = (&tokens[random_range(0..tokens.len())], random_range(0..5000));
            let (from, page) = (format!("x-forwarded-for: {}\r\n", address(visitor)), skewed(20_000));
            if metric == "pageviews" {
                let (agent, country) =
                    (AGENTS[visitor % AGENTS.len()], ["US", "GB", "DE", "FR", "JP", "BR", "IN"][skewed(7)]);
                let headers = format!("{from}user-agent: {agent}\r\ncountry: {country}\r\n");
                let body = format!(
                    r#"{{"token":"{token}","url":"https://example.com/page-{page}","referrer":"https://s{}.example/"}}"#,
                    skewed(40)
                );
                connection.post("/collect", &headers, &body, " 202 ").await?;
            } else {
                let headers =
                    format!("{from}authorization: Bearer {token}\r\ncontent-type: application/json\r\n");
                let segments = format!(
                    r#"{{"country":"C{}","product":"P{}","page":"/page-{page}"}}"#,
                    skewed(40),
                    skewed(4000)
                );
                let body = format!(
                    r#"{{"query":"mutation($e: [EventInput!]!) {{ recordEvents(events: $e) {{ recorded }} }}",
                    "variables":{{"e":[{{"metric":"purchase","user":"{visitor}","value":9.5,"segments":{segments}}}]}}}}"#
                );
                connection.post("/graphql", &headers, &body, r#""recorded":1"#).await?;
            }
            calls += 1;
        }
        anyhow::Ok(calls)
    };
    Ok(try_join_all((0..CONNECTIONS).map(|_| client())).await?.into_iter().sum())
}
