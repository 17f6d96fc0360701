//! What a search costs beside a scan, and how well it ranks: `cargo bench --bench search [-- --chinook DIRECTORY]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.

mod cost;
mod ranking;
#[path = "../rig.rs"]
pub mod rig;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use serde_json::json;

use self::rig::Rig;

const SITE: &str = "blog";

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 100_000)]
    items: u64,
    /// Compare the ranking of Chinook's Track.csv there with SQLite's instead, which needs `sqlite3`
    #[arg(long, value_name = "DIRECTORY")]
    chinook: Option<PathBuf>,
    /// `cargo test --all-targets` runs this too, without the flag.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { items, chinook, bench: true } = Arguments::parse() else { return Ok(()) };
    let rig = Rig::start(&["--open-pools", "1", "--max-request-ms", "60000", rig::UNCACHED]).await?;
    rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": SITE})).await?;
    match chinook {
        Some(directory) => ranking::compare(&rig, &directory.join("Track.csv")).await,
        None => cost::measure(&rig, items).await,
    }
}
