//! A new field with a default reaches many sites, through a `kill -9`, while a quiet site gets an item.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bson::doc;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::rig::{self, Rig};
use crate::scale::{create, id, make_template};
use crate::times::Times;

const CHANGE: &str = r#"mutation { updateCollection(name: "posts", changes: {
    addFields: {name: "stars", type: INT, default: 3}, changeFields: {name: "title", max: 100}
}) { name } }"#;
const OWN_FIELD: &str = r#"mutation { updateCollection(name: "posts", changes: {addFields: {name: "stars", type: STRING}}) { name } }"#;
const REPORT: &str =
    "query($id: ID!) { rollout(id: $id) { state changed conflicted conflicts(first: 1000) { site } } }";
/// The aim: five minutes for 100,000.
const SECONDS_FOR_A_SITE: f64 = 0.003;

pub async fn run(sites: usize) -> Result<()> {
    let mut rig = Rig::start(&[]).await?;
    make_template(&rig).await?;
    create(&rig, 0..sites).await?;
    let long_title =
        format!(r#"mutation {{ posts_insert(item: {{title: "{}"}}) {{ _id }} }}"#, "x".repeat(101));
    let odd = (0..sites).step_by(sites.div_ceil(100)).map(id).sorted().collect_vec();
    for (site, mutation) in odd.iter().zip([OWN_FIELD, &long_title].into_iter().cycle()) {
        rig.ask(site, mutation, json!({})).await?;
    }
    rig.ask("template", CHANGE, json!({})).await?;
    rig.at_rest().await?;
    let is_right = |report: &Value| {
        let named = report["conflicts"].as_array().into_iter().flatten().map(|it| it["site"].as_str());
        named.flatten().eq(&odd) && report["changed"] == sites - odd.len()
    };

    let (before, began) = (hashes(&rig).await?, Instant::now());
    let foreseen = follow(&rig, &begin(&rig, true).await?, sites).await?;
    println!("A dry run on {sites} sites took {:.0} s.", began.elapsed().as_secs_f64());
    ensure!(is_right(&foreseen) && hashes(&rig).await? == before, "the dry run gave {foreseen}");

    let (began, rollout) = (Instant::now(), begin(&rig, false).await?);
    let (first, _) = beside_quiet_gets(&rig, follow(&rig, &rollout, sites / 2)).await?;
    let peak = rig.server_peak_megabytes()?;
    rig.restart().await?;
    let (second, report) = beside_quiet_gets(&rig, follow(&rig, &rollout, sites)).await?;
    let (took, peak) = (began.elapsed().as_secs_f64(), peak.max(rig.server_peak_megabytes()?));
    println!("The rollout took {took:.0} s, with a kill -9 halfway. The server peaked at {peak} MB.");
    println!("A quiet site's get: {first} before the kill, and {second} after it.");
    ensure!(is_right(&report), "the rollout gave {report}");
    for site in (0..sites).step_by(37).map(id).filter(|site| !odd.contains(site)) {
        let posts = rig.ask(&site, "{ posts_list { nodes { stars } } }", json!({})).await?;
        ensure!(posts["posts_list"]["nodes"] == json!([{"stars": 3}, {"stars": 3}]), "{site} has {posts}");
    }
    ensure!(first.milliseconds(99).max(second.milliseconds(99)) < 100.0, "the quiet site misses its aim");
    ensure!(peak < 500, "the server's memory misses its aim");
    ensure!(took <= sites as f64 * SECONDS_FOR_A_SITE, "the rollout's time misses its aim");
    Ok(())
}

async fn begin(rig: &Rig, dry_run: bool) -> Result<Value> {
    let begin = format!(r#"mutation {{ rollOut(template: "template", dryRun: {dry_run}) {{ id }} }}"#);
    Ok(rig.operate(&begin, json!({})).await?["rollOut"].take())
}

/// Until it has ended, or changed more than so many sites.
async fn follow(rig: &Rig, rollout: &Value, sites: usize) -> Result<Value> {
    loop {
        let report = rig.operate(REPORT, rollout.clone()).await?["rollout"].take();
        if report["state"] != "RUNNING" || report["changed"].as_u64() > Some(sites as u64) {
            return Ok(report);
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn beside_quiet_gets(rig: &Rig, work: impl Future<Output = Result<Value>>) -> Result<(Times, Value)> {
    let (token, http, mut times) = (rig.admin_token("template")?, rig::http_client()?, Times::default());
    let gets = async {
        loop {
            let get =
                rig::body(r#"{ pages_list(filter: {slug: {eq: "home"}}) { nodes { title } } }"#, json!({}));
            rig::data(&times.add(rig::post(&http, rig.site_address, &token, get)).await?)?;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let outcome = tokio::select! { failed = gets => failed, done = work => done };
    Ok((times, outcome?))
}

/// Of the sites' records and their pools.
async fn hashes(rig: &Rig) -> Result<Vec<String>> {
    let mut hashes = Vec::new();
    for (database, command) in [
        ("bench_catalog", doc! {"dbHash": 1, "collections": ["sites"]}),
        ("bench_shared", doc! {"dbHash": 1}),
    ] {
        hashes.push(rig.mongo.database(database).run_command(command).await?.get_str("md5")?.to_owned());
    }
    Ok(hashes)
}
