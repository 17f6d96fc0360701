//! A MongoDB, a server, and a stopwatch.

use std::{
    fmt,
    net::{SocketAddr, TcpListener},
    time::{Duration, Instant},
};

use allot_mongod::Mongod;
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

/// What MongoDB takes by itself on a machine with 17 GB.
const MONGODB_CACHE: &str = "8G";

pub struct Rig {
    mongod: Mongod,
    pub mongo: mongodb::Client,
    http: reqwest::Client,
    /// The site's and the operator's.
    listeners: [SocketAddr; 2],
    secret: String,
    server: Option<Child>,
    _directory: tempfile::TempDir,
}

impl Rig {
    pub async fn start() -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let mongod = Mongod::start(directory.path()).await?;
        let mongo = mongodb::Client::with_uri_str(mongod.uri()).await?;
        let cache = bson::doc! {"setParameter": 1, "wiredTigerEngineRuntimeConfig": format!("cache_size={MONGODB_CACHE}")};
        mongo.database("admin").run_command(cache).await?;
        let ports = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let listeners = [ports[0].local_addr()?, ports[1].local_addr()?];
        drop(ports);
        let (http, secret) =
            (reqwest::Client::builder().no_proxy().build()?, hex::encode(rand::random::<[u8; 32]>()));
        let mut rig = Self { mongod, mongo, http, listeners, secret, server: None, _directory: directory };
        rig.restart().await?;
        Ok(rig)
    }

    /// Returns how long the new server took to be ready.
    pub async fn restart(&mut self) -> Result<Duration> {
        if let Some(mut server) = self.server.take() {
            server.kill().await?;
            // Until its lease lapses, changes would wait for it.
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
        let ([site, operator], began) = (self.listeners.map(|address| address.to_string()), Instant::now());
        let mut command =
            Command::new(std::env::var_os("ALLOT_BIN").unwrap_or(env!("CARGO_BIN_EXE_allot").into()));
        command.args(["serve", "--mongodb-uri", &self.mongod.uri_for("bench"), "--listen", &site]);
        command
            .args(["--operator-listen", &operator])
            .env("ALLOT_JWT_SECRET", &self.secret)
            .env("ALLOT_LOG", "error");
        self.server = Some(command.kill_on_drop(true).spawn()?);
        let probe =
            async || self.http.get(format!("http://{operator}/readyz")).send().await?.error_for_status();
        while probe().await.is_err() {
            ensure!(began.elapsed() < Duration::from_secs(60), "the server did not become ready");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(began.elapsed())
    }

    pub async fn operate(&self, query: &str, variables: Value) -> Result<Value> {
        data(&self.post(self.listeners[1], json!({"role": "operator"}), query, variables).await?)
    }

    /// As the site's admin.
    pub async fn ask(&self, site: &str, query: &str, variables: Value) -> Result<Value> {
        data(&self.send(site, query, variables).await?)
    }

    /// Leaves the answer unparsed.
    pub async fn send(&self, site: &str, query: &str, variables: Value) -> Result<Bytes> {
        self.post(self.listeners[0], json!({"role": "admin", "site": site}), query, variables).await
    }

    async fn post(&self, to: SocketAddr, mut claims: Value, query: &str, variables: Value) -> Result<Bytes> {
        claims["exp"] = json!(u32::MAX);
        let token = jsonwebtoken::encode(
            &Header::default(),
            &claims,
            &EncodingKey::from_secret(self.secret.as_bytes())?,
        )?;
        let request = self.http.post(format!("http://{to}/graphql")).bearer_auth(token);
        Ok(request.json(&json!({"query": query, "variables": variables})).send().await?.bytes().await?)
    }

    /// As Linux reports it.
    pub fn server_peak_megabytes(&self) -> Result<u64> {
        let id = self.server.as_ref().and_then(Child::id).context("the server ended")?;
        let status = std::fs::read_to_string(format!("/proc/{id}/status"))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("no VmHWM")?.trim().parse::<u64>()? / 1024)
    }
}

fn data(answer: &[u8]) -> Result<Value> {
    let mut answer: Value = serde_json::from_slice(answer)?;
    ensure!(answer["errors"].is_null(), "{}", answer["errors"]);
    Ok(answer["data"].take())
}

#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Times {
    /// Times some calls, one after another.
    pub async fn of<T>(calls: usize, mut call: impl AsyncFnMut(usize) -> Result<T>) -> Result<Self> {
        let mut times = Self::default();
        for number in 0..calls {
            times.add(call(number)).await?;
        }
        Ok(times)
    }

    pub async fn add<T>(&mut self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let began = Instant::now();
        let outcome = call.await?;
        let took = began.elapsed();
        self.0.insert(self.0.partition_point(|other| *other < took), took);
        Ok(outcome)
    }

    pub fn milliseconds(&self, percentile: usize) -> f64 {
        self.0[(self.0.len() * percentile).div_ceil(100) - 1].as_secs_f64() * 1000.0
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "p50 {:.2} ms, p99 {:.2} ms, max {:.0} ms",
            self.milliseconds(50),
            self.milliseconds(99),
            self.milliseconds(100)
        )
    }
}
