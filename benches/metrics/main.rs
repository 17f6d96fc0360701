//! Why a month is 64 documents, and what the largest metrics cost: `cargo bench --bench metrics [-- splits|large]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.
//! `cargo test --bench metrics` runs it at a hundredth of the size, to show that it works.

mod large;
#[path = "../rig.rs"]
pub mod rig;
#[path = "../shop.rs"]
pub mod shop;
mod splits;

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
    Splits,
    Large,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { part, shrink, bench } = Arguments::parse();
    let shrink = shrink.unwrap_or(if bench { 1 } else { 100 }).into();
    if part != Some(Part::Large) {
        splits::compare(shrink).await?;
    }
    if part != Some(Part::Splits) {
        large::run(shrink).await?;
    }
    Ok(())
}
