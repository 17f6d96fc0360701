//! Events that arrive out of time order, beside the same events in order.

use std::time::Instant;

use anyhow::{Result, ensure};
use jiff::{ToSpan, civil::date};
use rand::seq::SliceRandom;

use crate::shop::Shop;
use crate::views::skewed;

pub async fn run(shrink: usize) -> Result<bool> {
    let (events, mut met) = (500_000 / shrink, true);
    println!("\n| {events} events over | in order, s | shuffled, s | ratio | ratio of CPU time |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for days in [31, 366] {
        let event = |number: usize| {
            let (day, user) =
                (date(2024, 1, 1) + ((number * days / events) as i64).days(), rand::random_range(0..50_000));
            let segments = format!(
                r#"{{"country":"C{}","product":"P{}","page":"/{}"}}"#,
                skewed(40),
                skewed(4000),
                skewed(20_000)
            );
            format!(
                r#"{{"metric":"sale","at":"{day}T12:00:00Z","user":"{user}","value":9.5,"segments":{segments}}}"#
            )
        };
        let mut all = Vec::from_iter((0..events).map(event));
        let [ordered, ordered_cpu] = record(&all).await?;
        all.shuffle(&mut rand::rng());
        let [shuffled, shuffled_cpu] = record(&all).await?;
        let (ratio, of_cpu) = (shuffled / ordered, shuffled_cpu / ordered_cpu);
        println!("| {days} days | {ordered:.1} | {shuffled:.1} | {ratio:.2} | {of_cpu:.2} |");
        met &= ratio < 2.0;
    }
    Ok(met)
}

/// The seconds until all are folded, and those that the server and MongoDB worked.
async fn record(events: &[String]) -> Result<[f64; 2]> {
    let shop = Shop::start(&["--fold-delay-ms", "1000"]).await?;
    let cpu = async || anyhow::Ok(shop.server_cpu()? + shop.mongod_cpu().await?);
    let (before, began) = (cpu().await?, Instant::now());
    shop.record(events.len(), |number| events[number].clone()).await?;
    let took = [began.elapsed(), cpu().await? - before].map(|it| it.as_secs_f64());
    let answer = shop
        .ask(r#"{ metric(name: "sale", from: "2024-01-01", to: "2024-12-31") { total { count } } }"#)
        .await?;
    ensure!(answer["metric"]["total"]["count"] == events.len(), "{answer}");
    Ok(took)
}
