//! What tracking and its questions cost: `cargo bench --bench analytics [-- collect|dashboard|journeys|order]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.
//! `cargo test --bench analytics` runs it at a hundredth of the size, to show that it works.

mod collect;
mod dashboard;
mod journeys;
mod order;
#[path = "../rig.rs"]
pub mod rig;
#[path = "../shop.rs"]
pub mod shop;
#[path = "../times.rs"]
pub mod times;
mod views;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// Run only this part
    part: Option<Part>,
    /// Divide every size by this [default: 1, and 100 in a test]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=100))]
    shrink: Option<u8>,
    /// Given by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Collect,
    Dashboard,
    Journeys,
    Order,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { part, shrink, bench } = Arguments::parse();
    let (shrink, mut met) = (shrink.unwrap_or(if bench { 1 } else { 100 }).into(), true);
    for each in Part::value_variants().iter().filter(|each| part.is_none_or(|part| part == **each)) {
        met &= match each {
            Part::Collect => collect::run(shrink).await?,
            Part::Dashboard => dashboard::run(shrink).await?,
            Part::Journeys => journeys::run(shrink).await?,
            Part::Order => order::run(shrink).await?,
        };
    }
    anyhow::ensure!(met || shrink > 1, "an aim was missed");
    Ok(())
}
