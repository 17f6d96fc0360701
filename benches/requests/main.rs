//! What each kind of request costs: `cargo bench --bench requests [-- growth|soak|subscribers]`.

mod growth;
#[path = "../rig.rs"]
pub mod rig;
mod soak;
mod subscribers;
mod workload;

use std::time::Duration;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// All three if left out
    only: Option<Part>,
    /// How long each figure of `growth` is measured for
    #[arg(long, default_value_t = 6)]
    seconds: u64,
    /// How long `soak` runs
    #[arg(long, default_value_t = 10)]
    minutes: u32,
    /// `cargo test --all-targets` runs this too, without the flag.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// With one client and with many, and again with ten times the data
    Growth,
    /// Memory under a long mixed load
    Soak,
    /// Memory for idle subscribers
    Subscribers,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Arguments { only, seconds, minutes, bench: true } = Arguments::parse() else { return Ok(()) };
    let runs = |part| only.is_none_or(|only| only == part);
    if runs(Part::Growth) {
        growth::run(Duration::from_secs(seconds)).await?;
    }
    if runs(Part::Subscribers) {
        subscribers::run().await?;
    }
    if runs(Part::Soak) {
        soak::run(minutes).await?;
    }
    Ok(())
}
