//! Each kind of request, with one client and with many, on some data and on ten times as much.

use std::time::Duration;

use anyhow::Result;

use crate::workload::{Kind, Platform};

const CLIENTS: [usize; 2] = [1, 32];

struct Figures {
    per_second: f64,
    median: Duration,
    /// The server's and MongoDB's processor time for one request, its folding included.
    cpu: Duration,
}

pub async fn run(time: Duration) -> Result<()> {
    let platforms = [Platform::seeded(1).await?, Platform::seeded(10).await?];
    println!(
        "\n| request | clients | a second | median, ms | CPU, µs | CPU with ten times the data | ratio |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    for kind in Kind::ALL {
        for platform in &platforms {
            platform.load(32, time / 2, || kind).await?;
            platform.rig.folded().await?;
        }
        for clients in CLIENTS {
            let small = measure(&platforms[0], kind, clients, time).await?;
            let large = measure(&platforms[1], kind, clients, time).await?;
            println!(
                "| {} | {clients} | {:.0} | {:.2} | {} | {} | {:.2} |",
                format!("{kind:?}").to_lowercase(),
                small.per_second,
                small.median.as_secs_f64() * 1000.0,
                small.cpu.as_micros(),
                large.cpu.as_micros(),
                large.cpu.div_duration_f64(small.cpu),
            );
        }
    }
    Ok(())
}

async fn measure(platform: &Platform, kind: Kind, clients: usize, time: Duration) -> Result<Figures> {
    let cpu = async || anyhow::Ok(platform.rig.server_cpu()? + platform.rig.mongod_cpu().await?);
    let before = cpu().await?;
    let mut times = platform.load(clients, time, || kind).await?;
    platform.rig.folded().await?;
    times.sort();
    Ok(Figures {
        per_second: times.len() as f64 / time.as_secs_f64(),
        median: times[times.len() / 2],
        cpu: (cpu().await? - before) / u32::try_from(times.len())?,
    })
}
