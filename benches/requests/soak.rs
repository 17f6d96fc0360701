//! The server's memory, minute by minute, under every kind of request at once.

use std::time::Duration;

use anyhow::Result;

use crate::workload::{Kind, Platform};

pub async fn run(minutes: u32) -> Result<()> {
    let platform = Platform::seeded(5, &[]).await?;
    // Of a hundred requests, as a platform might see them.
    let mix = || match rand::random_range(0..100) {
        0..40 => Kind::Get,
        40..60 => Kind::List,
        60..70 => Kind::Insert,
        70 => Kind::Page,
        71 => Kind::Dashboard,
        72 => Kind::Ingest,
        _ => Kind::Beacon,
    };
    println!("\n| minute | requests | resident MB, the median of its seconds |\n| ---: | ---: | ---: |");
    for minute in 1..=minutes {
        let sample = async {
            let mut samples = Vec::new();
            for _ in 0..59 {
                tokio::time::sleep(Duration::from_secs(1)).await;
                samples.push(platform.rig.server_megabytes()?);
            }
            samples.sort_unstable();
            Ok(samples[samples.len() / 2])
        };
        let (times, megabytes) = tokio::try_join!(platform.load(32, Duration::from_secs(60), mix), sample)?;
        println!("| {minute} | {} | {megabytes} |", times.len());
    }
    Ok(())
}
