//! Why a month is 64 documents, and what the largest metrics cost: `cargo bench --bench metrics [-- splits|large]`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.

mod large;
mod rig;
mod splits;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let given = |word: &str| arguments.iter().any(|argument| argument == word);
    // `cargo test --all-targets` runs this too, without the flag.
    if !given("--bench") {
        return Ok(());
    }
    if !given("large") {
        splits::compare().await?;
    }
    if !given("splits") {
        large::run().await?;
    }
    Ok(())
}
