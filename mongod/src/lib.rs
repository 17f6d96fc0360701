//! Finds or installs MongoDB and runs it on loopback, for `allot dev` and for tests.
//!
//! A [`Mongod`] never outlives the process that started it, and is tied to no async runtime.

mod directory;
mod install;
mod program;
mod replica_set;
mod router;
#[cfg(test)]
mod tests;
mod watchdog;

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::directory::Directory;
pub use crate::router::Router;
use crate::watchdog::Watchdog;

const TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(25);
/// What `mongod` exits with when its port is taken.
const PORT_TAKEN: i32 = 48;

/// A private `mongod`. Dropping it kills the process, which loses no acknowledged write.
pub struct Mongod {
    program: PathBuf,
    settings: &'static [&'static str],
    address: SocketAddr,
    process: Option<Child>,
    watchdog: Watchdog,
    directory: Directory,
}

impl Mongod {
    /// Runs a one-node replica set on a free port, keeping its data in `directory`.
    pub async fn start(directory: impl AsRef<Path>) -> Result<Self> {
        let directory = Directory::claim(directory.as_ref()).await?;
        let watchdog = Watchdog::start(None)?;
        let mongod = Self::launch(directory, watchdog, &["--wiredTigerCacheSizeGB=1"]).await?;
        replica_set::form(&[mongod.address]).await?;
        Ok(mongod)
    }

    /// Runs a one-node replica set for a test: a small cache, test commands, and data that goes with it.
    pub async fn temporary() -> Result<Self> {
        let mongod = Self::temporary_member().await?;
        replica_set::form(&[mongod.address]).await?;
        Ok(mongod)
    }

    /// Like [`Mongod::temporary`], but in no replica set until [`Mongod::join`] puts it in one.
    pub async fn temporary_member() -> Result<Self> {
        Self::temporary_with(&["--wiredTigerCacheSizeGB=0.5", "--setParameter=enableTestCommands=1"]).await
    }

    async fn temporary_with(settings: &'static [&'static str]) -> Result<Self> {
        let path = tempfile::Builder::new().prefix("allot-mongod-").tempdir()?.keep();
        let watchdog = Watchdog::start(Some(&path))?;

        Self::launch(Directory::claim(&path).await?, watchdog, settings).await
    }

    /// Makes one replica set of `members`, waits for its primary, and returns its URI for `database`.
    pub async fn join(members: &[Self], database: &str) -> Result<String> {
        let addresses: Vec<_> = members.iter().map(Self::address).collect();
        replica_set::form(&addresses).await?;
        let hosts: Vec<_> = addresses.iter().map(SocketAddr::to_string).collect();
        Ok(format!("mongodb://{}/{database}?replicaSet={}", hosts.join(","), replica_set::NAME))
    }

    /// The one temporary replica set that all the tests of a process share.
    ///
    /// # Panics
    /// If MongoDB cannot be found, installed or started.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Mongod> = LazyLock::new(|| {
            // The caller may be inside a runtime, which cannot block on another.
            let starting = std::thread::spawn(|| {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()?
                    .block_on(Mongod::temporary())
            });
            starting.join().expect("starting MongoDB panicked").expect("MongoDB did not start")
        });
        &SHARED
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn uri(&self) -> String {
        self.uri_for("")
    }

    /// A URI that names a database.
    pub fn uri_for(&self, database: &str) -> String {
        format!("mongodb://{}/{database}?directConnection=true", self.address)
    }

    /// Shuts MongoDB down cleanly.
    pub async fn stop(mut self) -> Result<()> {
        let Some(process) = &mut self.process else { return Ok(()) };
        kill_process(Pid::from_child(process), Signal::TERM)?;
        let deadline = Instant::now() + TIMEOUT;
        while process.try_wait()?.is_none() {
            ensure!(Instant::now() < deadline, "MongoDB did not stop within {TIMEOUT:?}, so it was killed");
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Resolves if the process ends by itself.
    pub async fn failure(&mut self) -> anyhow::Error {
        while self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None))) {
            tokio::time::sleep(20 * POLL).await;
        }
        anyhow::anyhow!("MongoDB stopped: see {}", self.directory.log().display())
    }

    /// Ends the process as a crash would.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // These fail only if the process has gone already.
            let _ = process.kill();
            let _ = self.watchdog.watch(None);
            let _ = process.wait();
        }
    }

    /// Kills the process if it runs, and starts it again on the same port and data.
    /// It answers when this returns, though an election may still be under way.
    pub async fn restart(&mut self) -> Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        while !self.run().await? {
            ensure!(Instant::now() < deadline, "another program has taken {}", self.address);
        }
        Ok(())
    }

    async fn launch(
        directory: Directory,
        watchdog: Watchdog,
        settings: &'static [&'static str],
    ) -> Result<Self> {
        let program = program::find().await?;
        let mut mongod =
            Self { program, settings, address: free_address()?, process: None, watchdog, directory };
        // Someone else may take a port between our finding it free and MongoDB binding it.
        for _ in 0..5 {
            if mongod.run().await? {
                return Ok(mongod);
            }
            mongod.address = free_address()?;
        }
        bail!("MongoDB could not listen on loopback: see {}", mongod.directory.log().display())
    }

    /// Starts the process and waits until it answers. False if its port was taken.
    async fn run(&mut self) -> Result<bool> {
        self.kill();
        let log = self.directory.log();
        let process =
            self.command()?.spawn().with_context(|| format!("cannot run {}", self.program.display()))?;
        let process = self.process.insert(process);
        self.watchdog.watch(Some(process.id()))?;

        let deadline = Instant::now() + TIMEOUT;
        loop {
            if let Some(status) = process.try_wait()? {
                self.kill();
                ensure!(
                    status.code() == Some(PORT_TAKEN),
                    "MongoDB stopped ({status}): see {}",
                    log.display()
                );
                return Ok(false);
            }
            if replica_set::serves(self.address, self.directory.path()).await {
                return Ok(true);
            }
            ensure!(
                Instant::now() < deadline,
                "MongoDB did not start within {TIMEOUT:?}: see {}",
                log.display()
            );
            tokio::time::sleep(POLL).await;
        }
    }

    fn command(&self) -> Result<Command> {
        let log = File::create(self.directory.log())?;
        let mut command = Command::new(&self.program);
        command
            .args(["--bind_ip", "127.0.0.1", "--port", &self.address.port().to_string(), "--nounixsocket"])
            .args(["--replSet", replica_set::NAME, "--oplogSize=1024", "--quiet"])
            .arg("--setParameter=diagnosticDataCollectionEnabled=false")
            // A member otherwise lingers for 15 s, to let clients find another.
            .arg("--setParameter=shutdownTimeoutMillisForSignaledShutdown=0")
            .args(self.settings)
            .arg("--dbpath")
            .arg(self.directory.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            // Out of Ctrl-C's reach, so that its user can finish writing before it stops.
            .process_group(0);
        Ok(command)
    }
}

impl Drop for Mongod {
    fn drop(&mut self) {
        self.kill();
    }
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
