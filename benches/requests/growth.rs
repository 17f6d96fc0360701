//! Each kind of request, with one client and with many, on some data and on ten times as much.

use std::time::Duration;

use anyhow::Result;

use crate::rig::UNCACHED;
use crate::workload::{Kind, Platform};

const CLIENTS: [usize; 2] = [1, 32];
/// The two platforms take turns, so that a machine whose speed drifts favours neither.
const ROUNDS: u32 = 3;

#[derive(Default)]
struct Figures {
    times: Vec<Duration>,
    /// The server's and MongoDB's processor time, folding included.
    cpu: Duration,
}

pub async fn run(time: Duration) -> Result<()> {
    let platforms = [Platform::seeded(1, &[UNCACHED]).await?, Platform::seeded(10, &[UNCACHED]).await?];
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
            let [mut small, mut large] = <[Figures; 2]>::default();
            for _ in 0..ROUNDS {
                small.measure(&platforms[0], kind, clients, time / ROUNDS).await?;
                large.measure(&platforms[1], kind, clients, time / ROUNDS).await?;
            }
            small.times.sort();
            println!(
                "| {} | {clients} | {:.0} | {:.2} | {} | {} | {:.2} |",
                format!("{kind:?}").to_lowercase(),
                small.times.len() as f64 / time.as_secs_f64(),
                small.times[small.times.len() / 2].as_secs_f64() * 1000.0,
                small.cpu_of_one().as_micros(),
                large.cpu_of_one().as_micros(),
                large.cpu_of_one().div_duration_f64(small.cpu_of_one()),
            );
        }
    }
    Ok(())
}

impl Figures {
    async fn measure(
        &mut self,
        platform: &Platform,
        kind: Kind,
        clients: usize,
        time: Duration,
    ) -> Result<()> {
        let cpu = async || anyhow::Ok(platform.rig.server_cpu()? + platform.rig.mongod_cpu().await?);
        let before = cpu().await?;
        self.times.extend(platform.load(clients, time, || kind).await?);
        platform.rig.folded().await?;
        self.cpu += cpu().await? - before;
        Ok(())
    }

    fn cpu_of_one(&self) -> Duration {
        self.cpu.div_f64(self.times.len() as f64)
    }
}
