//! Times the first page of some searches, and a scan of the same items without an index.

use std::time::Instant;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{SITE, rig::Rig};

const VOCABULARY: f64 = 50_000.0;
const WORDS_IN_ITEM: usize = 40;
const ROUNDS: usize = 15;

/// The word of a rank. All are of one length, so none begins another.
fn word(rank: u32) -> String {
    (0..6).map(|place| char::from(b'a' + (u64::from(rank) * 7919 / 26_u64.pow(place) % 26) as u8)).collect()
}

/// By Zipf's law.
fn text(random: &mut StdRng) -> String {
    (0..WORDS_IN_ITEM).map(|_| word(VOCABULARY.powf(random.random()) as u32)).join(" ")
}

async fn fill(rig: &Rig, name: &str, weight: Option<u32>, items: u64) -> Result<()> {
    let create = r#"mutation($name: String!, $weight: Int) { createCollection(input: {
        name: $name, language: "en", fields: {name: "body", type: STRING, searchWeight: $weight}
    }) { name } }"#;
    rig.ask(SITE, create, json!({"name": name, "weight": weight})).await?;
    let insert = format!(
        "mutation($items: [{name}_Input!]!) {{ saved: {name}_insertMany(items: $items) {{ applied }} }}"
    );
    let (mut random, began) = (StdRng::seed_from_u64(1), Instant::now());
    for _ in 0..items / 500 {
        let batch = Value::from_iter((0..500).map(|_| json!({"body": text(&mut random)})));
        ensure!(rig.ask(SITE, &insert, json!({"items": batch})).await?["saved"]["applied"] == 500);
    }
    println!("{name}: {items} items took {:.0} s to insert", began.elapsed().as_secs_f64());
    Ok(())
}

async fn milliseconds(rig: &Rig, collection: &str, search: &str) -> Result<f64> {
    let page = format!("{{ {collection}_list(search: {search:?}, first: 20) {{ nodes {{ _id body }} }} }}");
    let began = Instant::now();
    rig.ask(SITE, &page, Value::Null).await?;
    Ok(began.elapsed().as_secs_f64() * 1000.0)
}

pub async fn measure(rig: &Rig, items: u64) -> Result<()> {
    for (name, weight, items) in
        [("Plain", None, items), ("Small", Some(1), items / 10), ("Large", Some(1), items)]
    {
        fill(rig, name, weight, items).await?;
    }
    let searches = [
        ("a rare word", word(2000), 0.05),
        ("a common word", word(6), 0.05),
        ("a prefix", word(6)[..2].to_owned(), 0.2),
        ("three words", [6, 60, 600].map(word).join(" "), 1.0),
        ("three common words", [5, 6, 7].map(word).join(" "), 1.0),
    ];
    println!("\n| search | matches | ms | a scan, ms | share of a scan | ms with a tenth of the items |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    let mut missed = Vec::new();
    for (what, search, aim) in searches {
        let mut times = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            for (times, (name, search)) in
                times.iter_mut().zip([("Plain", "nowhere"), ("Large", &search), ("Small", &search)])
            {
                times.push(milliseconds(rig, name, search).await?);
            }
        }
        let [scan, large, small] =
            times.map(|times| times.into_iter().sorted_by(f64::total_cmp).nth(ROUNDS / 2).unwrap_or(0.0));
        let count = format!("{{ all: Large_list(search: {search:?}) {{ totalCount }} }}");
        let matches = &rig.ask(SITE, &count, Value::Null).await?["all"]["totalCount"];
        println!("| {what} | {matches} | {large:.1} | {scan:.0} | {:.3} | {small:.1} |", large / scan);
        if large > aim * scan || !search.contains(' ') && large > 2.0 * small {
            missed.push(what);
        }
    }
    ensure!(missed.is_empty(), "these missed their aims: {}", missed.join(", "));
    Ok(())
}
