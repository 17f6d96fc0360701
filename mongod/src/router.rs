//! A `mongos`, for the test that Allot refuses one.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use mongodb::bson::doc;
use tokio::net::TcpStream;

use crate::{Mongod, POLL, TIMEOUT, Watchdog, free_address, replica_set};

/// The router of a sharded cluster that has no shards.
pub struct Router {
    address: SocketAddr,
    process: Child,
    watchdog: Watchdog,
    _configuration: Mongod,
}

impl Router {
    pub async fn temporary() -> Result<Self> {
        let configuration = Mongod::temporary_with(&["--wiredTigerCacheSizeGB=0.25", "--configsvr"]).await?;
        replica_set::admin(configuration.address)?.run_command(doc! { "replSetInitiate": {} }).await?;
        let (address, watchdog, began) = (free_address()?, Watchdog::start(None)?, Instant::now());
        let process = Command::new(configuration.program.with_file_name("mongos"))
            .args(["--bind_ip", "127.0.0.1", "--port", &address.port().to_string(), "--nounixsocket"])
            .arg(format!("--configdb={}/{}", replica_set::NAME, configuration.address))
            .stdout(Stdio::null())
            .spawn()?;
        let mut router = Self { address, process, watchdog, _configuration: configuration };
        router.watchdog.watch(Some(router.process.id()))?;
        while TcpStream::connect(address).await.is_err() {
            ensure!(
                router.process.try_wait()?.is_none() && began.elapsed() < TIMEOUT,
                "mongos did not start"
            );
            tokio::time::sleep(POLL).await;
        }
        Ok(router)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        // These fail only if the process has gone already.
        let _ = self.process.kill();
        let _ = self.watchdog.watch(None);
        let _ = self.process.wait();
    }
}
