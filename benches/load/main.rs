//! What one client can do to its site and to the others, under default settings:
//! `cargo bench --bench load [-- WORDS]`, which runs only the parts whose names have those words.
//!
//! It runs its own MongoDB and server on loopback, and fails if a bystander fails or is slow, or the server takes
//! too much memory.

mod bystanders;
mod client;
mod floods;
mod orders;
#[path = "../rig.rs"]
pub mod rig;
mod setup;
#[path = "../times.rs"]
pub mod times;

use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::Parser;
use itertools::Itertools;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::client::Outcomes;
use self::rig::Rig;

/// Past the time that a request waits for memory or runs.
const FLOOD_TIME: Duration = Duration::from_secs(7);
const MAX_MEGABYTES: u64 = 1843;
const MAX_MILLISECONDS: f64 = 100.0;

#[derive(Parser)]
struct Arguments {
    only: Vec<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let (only, files) = (Arguments::parse().only, getrlimit(Resource::Nofile));
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|words| name.contains(words));
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let (mut rig, mut faults) = (Rig::start(&["--open-pools", "1"]).await?, Vec::new());
    setup::sites(&rig).await?;

    println!(
        "| flood | peak MB | {} | the flood got |",
        bystanders::NAMES.map(|name| format!("{name}, p99 ms")).join(" | ")
    );
    for flood in floods::ALL.iter().filter(|flood| is_wanted(flood.name)) {
        (flood.prepare)(&mut rig).await?;
        rig.restart().await?;
        let (outcomes, watching) = (Outcomes::default(), bystanders::Watch::start(&rig).await?);
        let end = Instant::now() + FLOOD_TIME;
        let (flooded, ()) =
            tokio::join!((flood.run)(&rig, &outcomes, end), tokio::time::sleep_until(end.into()));
        let (seen, megabytes) = (watching.stop().await?, rig.server_peak_megabytes()?);
        let times = seen.iter().map(|(times, _)| format!("{:.0}", times.milliseconds(99))).join(" | ");
        println!("| {} | {megabytes} | {times} | {outcomes} |", flood.name);
        let slowest = seen.iter().map(|(times, _)| times.milliseconds(99)).fold(0.0, f64::max);
        faults.extend((slowest > MAX_MILLISECONDS).then(|| format!("{}: {slowest:.0} ms", flood.name)));
        let failures = seen.into_iter().filter_map(|(_, failure)| failure).chain(flooded.err());
        faults.extend(failures.map(|failure| format!("{}: {failure:#}", flood.name)));
        faults.extend((megabytes > MAX_MEGABYTES).then(|| format!("{}: {megabytes} MB", flood.name)));
    }
    if is_wanted("orders") {
        orders::run(&rig).await?;
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
