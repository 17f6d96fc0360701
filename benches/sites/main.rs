//! What many sites cost, and what one does to another:
//! `cargo bench --bench sites [-- scale|neighbour] [--sites N] [--items N]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.

mod neighbour;
#[path = "../rig.rs"]
pub mod rig;
mod scale;
#[path = "../times.rs"]
pub mod times;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// Both if left out
    only: Option<Part>,
    /// Sites to create
    #[arg(long, default_value_t = 1_000_000)]
    sites: usize,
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
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let arguments = Arguments::parse();
    if arguments.only != Some(Part::Neighbour) {
        scale::run(arguments.sites).await?;
    }
    if arguments.only != Some(Part::Scale) {
        neighbour::run(arguments.items).await?;
    }
    Ok(())
}
