//! A MongoDB and a server on loopback, and what they use as Linux reports it. `ALLOT_BIN` names another
//! build of `allot`.

use std::{
    net::{SocketAddr, TcpListener},
    process::Stdio,
    time::{Duration, Instant},
};

use allot_mongod::Mongod;
use anyhow::{Context, Result, ensure};
use bson::doc;
use bytes::Bytes;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

/// What MongoDB takes by itself on a machine with 17 GB.
const MONGODB_CACHE: &str = "cache_size=8G";

/// For a benchmark that repeats a read to learn what that costs MongoDB.
pub const UNCACHED: &str = "--read-cache-bytes=0";

pub struct Rig {
    pub mongo: mongodb::Client,
    pub site_address: SocketAddr,
    pub operator_address: SocketAddr,
    http: reqwest::Client,
    secret: String,
    flags: Vec<String>,
    server: Option<Child>,
    pub mongod: Mongod,
    _directory: tempfile::TempDir,
}

impl Rig {
    pub async fn start(flags: &[&str]) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let mongod = Mongod::start(directory.path()).await?;
        let mongo = mongodb::Client::with_uri_str(mongod.uri()).await?;
        let cache = doc! {"setParameter": 1, "wiredTigerEngineRuntimeConfig": MONGODB_CACHE};
        mongo.database("admin").run_command(cache).await?;
        let ports = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let mut rig = Self {
            site_address: ports[0].local_addr()?,
            operator_address: ports[1].local_addr()?,
            http: http_client()?,
            secret: hex::encode(rand::random::<[u8; 32]>()),
            flags: flags.iter().map(ToString::to_string).collect(),
            server: None,
            mongo,
            mongod,
            _directory: directory,
        };
        drop(ports);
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
        let began = Instant::now();
        self.server =
            Some(self.serve(&self.mongod.uri_for("bench"), self.site_address, self.operator_address).await?);
        Ok(began.elapsed())
    }

    /// One more server on the same data, and its site listener.
    pub async fn another_server(&self) -> Result<(Child, SocketAddr)> {
        self.another_server_on(&self.mongod.uri_for("bench")).await
    }

    pub async fn another_server_on(&self, uri: &str) -> Result<(Child, SocketAddr)> {
        let ports = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let (site, operator) = (ports[0].local_addr()?, ports[1].local_addr()?);
        drop(ports);
        Ok((self.serve(uri, site, operator).await?, site))
    }

    async fn serve(&self, uri: &str, site: SocketAddr, operator: SocketAddr) -> Result<Child> {
        let mut command = self.client();
        command.args(["serve", "--mongodb-uri", uri]).args(&self.flags);
        command.args(["--listen", &site.to_string(), "--operator-listen", &operator.to_string()]);
        let server = command.env("ALLOT_LOG", "error").spawn()?;
        self.wait_for(operator, "readyz", Duration::from_millis(5), |_| true).await.and(Ok(server))
    }

    /// An `allot` that finds this server.
    pub fn client(&self) -> Command {
        let mut command =
            Command::new(std::env::var_os("ALLOT_BIN").unwrap_or(env!("CARGO_BIN_EXE_allot").into()));
        command.env("ALLOT_JWT_SECRET", &self.secret).kill_on_drop(true).stdout(Stdio::null());
        command.env("ALLOT_URL", format!("http://{}", self.site_address));
        command.env("ALLOT_OPERATOR_URL", format!("http://{}", self.operator_address));
        command
    }

    pub async fn operate(&self, query: &str, variables: Value) -> Result<Value> {
        let token = self.token(json!({"role": "operator"}))?;
        data(&post(&self.http, self.operator_address, &token, body(query, variables)).await?)
    }

    /// As the site's admin.
    pub async fn ask(&self, site: &str, query: &str, variables: Value) -> Result<Value> {
        data(&self.send(site, query, variables).await?)
    }

    /// Leaves the answer unparsed.
    pub async fn send(&self, site: &str, query: &str, variables: Value) -> Result<Bytes> {
        self.send_text(site, body(query, variables)).await
    }

    pub async fn send_text(&self, site: &str, body: String) -> Result<Bytes> {
        post(&self.http, self.site_address, &self.admin_token(site)?, body).await
    }

    pub fn admin_token(&self, site: &str) -> Result<String> {
        self.token(json!({"role": "admin", "site": site}))
    }

    /// Waits until every event is in its splits.
    pub async fn folded(&self) -> Result<()> {
        let is_folded = |gauges: &str| gauges.contains("\nallot_unfolded_events 0.0\n");
        self.wait_for(self.operator_address, "metrics", Duration::from_millis(100), is_folded).await
    }

    /// Waits until no site has a job that is due.
    pub async fn at_rest(&self) -> Result<()> {
        let sites = self.mongo.database("bench_catalog").collection::<bson::Document>("sites");
        while sites.find_one(doc! {"jobs.due": {"$lte": bson::DateTime::now()}}).await?.is_some() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    pub async fn mongod_cpu(&self) -> Result<Duration> {
        let status = self.mongo.database("admin").run_command(doc! {"serverStatus": 1}).await?;
        let usage = status.get_document("extra_info")?;
        Ok(Duration::from_micros(
            (usage.get_i64("user_time_us")? + usage.get_i64("system_time_us")?).try_into()?,
        ))
    }

    pub fn server_cpu(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.server_id()?))?;
        // Its user and system time, in hundredths of a second.
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Duration::from_millis(10 * ticks))
    }

    pub fn server_megabytes(&self) -> Result<u64> {
        megabytes(self.server_id()?, "VmRSS:")
    }

    pub fn server_peak_megabytes(&self) -> Result<u64> {
        peak_megabytes(self.server_id()?)
    }

    /// The ids of the processes that the server has started, and that still run.
    pub fn server_children(&self) -> Vec<u32> {
        let threads = self.server_id().ok().and_then(|id| std::fs::read_dir(format!("/proc/{id}/task")).ok());
        let lists = threads
            .into_iter()
            .flatten()
            .filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("children")).ok());
        lists.collect::<String>().split_whitespace().flat_map(str::parse).collect()
    }

    fn server_id(&self) -> Result<u32> {
        self.server.as_ref().and_then(Child::id).context("the server ended")
    }

    pub fn token(&self, mut claims: Value) -> Result<String> {
        claims["exp"] = json!(u32::MAX);
        Ok(jsonwebtoken::encode(
            &Header::default(),
            &claims,
            &EncodingKey::from_secret(self.secret.as_bytes())?,
        )?)
    }

    async fn wait_for(
        &self,
        operator: SocketAddr,
        route: &str,
        pause: Duration,
        is_ready: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let (url, began) = (format!("http://{operator}/{route}"), Instant::now());
        let fetch = async || self.http.get(&url).send().await?.error_for_status()?.text().await;
        while !fetch().await.is_ok_and(|text| is_ready(&text)) {
            ensure!(began.elapsed() < Duration::from_secs(300), "gave up waiting on /{route}");
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }
}

pub fn http_client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().build()?)
}

pub async fn post(http: &reqwest::Client, to: SocketAddr, token: &str, body: String) -> Result<Bytes> {
    let request = http.post(format!("http://{to}/graphql")).bearer_auth(token);
    Ok(request.header("content-type", "application/json").body(body).send().await?.bytes().await?)
}

pub fn body(query: &str, variables: Value) -> String {
    Value::from_iter([("query", query.into()), ("variables", variables)]).to_string()
}

/// Of an answer that must have no errors.
pub fn data(answer: &[u8]) -> Result<Value> {
    let mut answer: Value = serde_json::from_slice(answer)?;
    ensure!(answer["errors"].is_null(), "{}", answer["errors"]);
    Ok(answer["data"].take())
}

pub fn peak_megabytes(process: u32) -> Result<u64> {
    megabytes(process, "VmHWM:")
}

fn megabytes(process: u32, figure: &str) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(figure)?.strip_suffix("kB"));
    Ok(kilobytes.context("the process has ended")?.trim().parse::<u64>()? / 1024)
}
