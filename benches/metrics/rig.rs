//! A MongoDB, a server and one site.

use std::{
    net::{SocketAddr, TcpListener},
    process::Stdio,
    time::Duration,
};

use allot_mongod::Mongod;
use anyhow::{Context, Result, ensure};
use bson::{RawDocumentBuf, doc};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const RECORD: &str =
    "mutation($events: [EventInput!]!) { recordEvents(events: $events) { rejected { message } } }";
const CALLS_AT_ONCE: usize = 4;
const CALL_BYTES: usize = 400_000;

pub struct Rig {
    pub mongo: mongodb::Client,
    http: reqwest::Client,
    site: SocketAddr,
    operator: SocketAddr,
    secret: String,
    admin_token: String,
    server: Child,
    _mongod: Mongod,
    _directory: tempfile::TempDir,
}

impl Rig {
    pub async fn start(flags: &[&str]) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let mongod = Mongod::start(directory.path()).await?;
        let ports = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let (site, operator) = (ports[0].local_addr()?, ports[1].local_addr()?);
        drop(ports);
        let secret = hex::encode(rand::random::<[u8; 32]>());
        let server = allot(&secret)
            .args(["serve", "--mongodb-uri", &mongod.uri_for("bench"), "--open-pools", "1"])
            .args(["--listen", &site.to_string(), "--operator-listen", &operator.to_string()])
            .args(flags)
            .spawn()?;
        let token = allot(&secret)
            .args(["token", "--site", "shop", "--role", "admin"])
            .stdout(Stdio::piped())
            .output()
            .await?;
        let rig = Self {
            mongo: mongodb::Client::with_uri_str(mongod.uri()).await?,
            http: reqwest::Client::builder().no_proxy().build()?,
            admin_token: String::from_utf8(token.stdout)?.trim().into(),
            secret,
            site,
            operator,
            server,
            _mongod: mongod,
            _directory: directory,
        };
        rig.wait_for("readyz", |_| true).await?;
        let create = rig.client().args(["site", "create", "shop"]).status().await?;
        ensure!(create.success(), "could not create a site");
        Ok(rig)
    }

    /// An `allot` that finds this server.
    pub fn client(&self) -> Command {
        let mut command = allot(&self.secret);
        command.env("ALLOT_URL", format!("http://{}", self.site));
        command.env("ALLOT_OPERATOR_URL", format!("http://{}", self.operator));
        command
    }

    pub async fn ask(&self, query: &str) -> Result<Value> {
        self.post(json!({ "query": query }).to_string()).await
    }

    /// Records events given as JSON text, and waits until they are folded.
    pub async fn record(&self, events: usize, event: impl Fn(usize) -> String) -> Result<()> {
        let per_call = (CALL_BYTES / event(0).len()).min(1000);
        let call = async |first: usize| {
            let events = (first..events.min(first + per_call)).map(&event).join(",");
            let answer =
                self.post(format!(r#"{{"query":"{RECORD}","variables":{{"events":[{events}]}}}}"#)).await?;
            ensure!(answer["recordEvents"]["rejected"] == json!([]), "events were rejected: {answer}");
            Ok(())
        };
        stream::iter((0..events).step_by(per_call))
            .map(call)
            .buffer_unordered(CALLS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        self.wait_for("metrics", |gauges| gauges.contains("\nallot_unfolded_events 0.0\n")).await
    }

    pub fn splits(&self) -> mongodb::Collection<RawDocumentBuf> {
        self.mongo.database("bench_shared").collection("default-1@splits")
    }

    /// All the processor time that MongoDB has used.
    pub async fn mongod_cpu(&self) -> Result<Duration> {
        let status = self.mongo.database("admin").run_command(doc! { "serverStatus": 1 }).await?;
        let usage = status.get_document("extra_info")?;
        Ok(Duration::from_micros(
            (usage.get_i64("user_time_us")? + usage.get_i64("system_time_us")?).try_into()?,
        ))
    }

    pub fn server_peak_megabytes(&self) -> Result<u64> {
        peak_megabytes(self.server.id().context("the server ended")?)
    }

    async fn post(&self, body: String) -> Result<Value> {
        let request = self.http.post(format!("http://{}/graphql", self.site)).bearer_auth(&self.admin_token);
        let mut answer: Value =
            request.header("content-type", "application/json").body(body).send().await?.json().await?;
        ensure!(answer["errors"].is_null(), "{}", answer["errors"]);
        Ok(answer["data"].take())
    }

    async fn wait_for(&self, route: &str, is_ready: impl Fn(&str) -> bool) -> Result<()> {
        let fetch = async || {
            self.http
                .get(format!("http://{}/{route}", self.operator))
                .send()
                .await?
                .error_for_status()?
                .text()
                .await
        };
        let ready = async {
            while !fetch().await.is_ok_and(|text| is_ready(&text)) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(300), ready)
            .await
            .with_context(|| format!("waiting on /{route}"))
    }
}

fn allot(secret: &str) -> Command {
    let mut command =
        Command::new(std::env::var_os("ALLOT_BIN").unwrap_or(env!("CARGO_BIN_EXE_allot").into()));
    command.env("ALLOT_JWT_SECRET", secret).kill_on_drop(true).stdout(Stdio::null());
    command
}

/// As Linux reports it.
pub fn peak_megabytes(process: u32) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no VmHWM")?.trim().parse::<u64>()? / 1024)
}
