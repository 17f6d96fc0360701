//! Damaged input, sent to the real server: it must be answered in time, with data or a caller's error.
//!
//! Each target runs some seeded cases. `FUZZ_SECONDS=600` runs it for that long instead, from
//! `FUZZ_SEED` or a random seed.

mod backups;
mod cursors;
mod documents;
mod mutate;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;

use crate::app::{Answer, Site, TestApp};

const DEFINITIONS: &str = r#"mutation {
    createCollection(input: {name: "albums", permissions: {read: ANYONE, insert: MEMBER, update: OWNER}, fields: [
        {name: "title", type: STRING, index: SORTED}, {name: "price", type: DECIMAL, index: SORTED},
        {name: "plays", type: BIGINT}, {name: "stars", type: INT}, {name: "length", type: FLOAT},
        {name: "live", type: BOOLEAN}, {name: "released", type: DATE}, {name: "heard", type: DATETIME},
        {name: "notes", type: JSON}, {name: "tags", type: STRING, list: true}, {name: "code", type: STRING, private: true},
        {name: "sequel", type: REFERENCE, references: "albums", reverse: "prequels"}
    ]}) { name }
    defineMetric(input: {name: "plays", segments: ["by", "on"], combinations: [["by", "on"]], usersBy: ["by"]}) { name }
}"#;

/// A server of its own, so that all that its log holds is this target's doing.
async fn music_shop() -> Site {
    let site = TestApp::start_with(&["--max-request-ms", "30000", "--fold-delay-ms", "0"])
        .await
        .site_with(DEFINITIONS)
        .await;
    for n in 0..6 {
        let (title, price) = ((n > 0).then(|| format!("Étude {n}")), format!("{}.50", n / 2));
        let album =
            json!({"_id": n.to_string(), "title": title, "price": price, "tags": ["a"], "sequel": "1"});
        site.admin().insert("albums", album).await;
    }
    let play = r#"{metric: "plays", user: "ann", value: "2", segments: {by: "x", on: "y"}}"#;
    site.admin().query(&format!("mutation {{ recordEvents(events: [{play}]) {{ recorded }} }}")).await.data();
    site
}

/// Runs cases, each of which gives its input and its answer.
async fn fuzz(site: &Site, cases: usize, mut case: impl AsyncFnMut(&mut StdRng) -> (String, Answer)) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let deadline = setting("FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let seed = setting("FUZZ_SEED").unwrap_or_else(|| deadline.map_or(1, |_| rand::random()));
    let (mut random, mut outcomes) = (StdRng::seed_from_u64(seed), BTreeMap::<String, usize>::new());
    println!("FUZZ_SEED={seed}");
    for _ in (0..).take_while(|done| deadline.map_or(*done < cases, |deadline| Instant::now() < deadline)) {
        let (input, answer) = case(&mut random).await;
        let codes = answer.codes();
        let is_fault = codes.iter().any(|code| matches!(*code, "INTERNAL" | "TIMEOUT" | "UNAVAILABLE"));
        assert!(answer.body.is_object() && !is_fault, "{input}\nwas answered with {}", answer.text);
        *outcomes.entry(codes.first().map_or("accepted", |code| code).to_owned()).or_default() += 1;
    }
    println!("{outcomes:?}");
    assert!(
        outcomes.contains_key("accepted") && outcomes.contains_key("BAD_INPUT"),
        "the cases are too alike"
    );
    assert!(site.app.logged("panic").is_empty());
}
