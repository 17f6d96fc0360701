//! What many sites cost, and what one does to another:
//! `cargo bench --bench sites [-- scale|neighbour|rollout] [--sites N] [--items N]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.

mod neighbour;
#[path = "../rig.rs"]
pub mod rig;
mod rollout;
mod scale;
#[path = "../times.rs"]
pub mod times;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// All if left out
    only: Option<Part>,
    /// Sites to create [default: 1,000,000, and 100,000 for a rollout]
    #[arg(long)]
    sites: Option<usize>,
    /// Items of the site that floods the server, and is then moved
    #[arg(long, default_value_t = 100_000)]
    items: usize,
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Scale,
    Neighbour,
    Rollout,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let arguments = Arguments::parse();
    let is_wanted = |part| arguments.only.is_none_or(|only| only == part);
    if is_wanted(Part::Scale) {
        scale::run(arguments.sites.unwrap_or(1_000_000)).await?;
    }
    if is_wanted(Part::Neighbour) {
        neighbour::run(arguments.items).await?;
    }
    if is_wanted(Part::Rollout) {
        rollout::run(arguments.sites.unwrap_or(100_000)).await?;
    }
    Ok(())
}
