//! Runs the `allot` binary, and ends it as operators and accidents do.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::eventually;

/// The binary, out of reach of the `ALLOT_*` variables of whoever runs the tests. `ALLOT_BIN` names another build.
pub fn allot(arguments: &[&str]) -> Command {
    let mut command =
        Command::new(std::env::var_os("ALLOT_BIN").unwrap_or(env!("CARGO_BIN_EXE_allot").into()));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ALLOT_")) {
        command.env_remove(name);
    }
    command.args(arguments).stdin(Stdio::null());
    command
}

/// What a command that has finished left behind.
#[derive(Debug)]
pub struct Outcome {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub async fn of(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = tokio::task::spawn_blocking(|| child.wait_with_output()).await.unwrap().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn output(&self) -> &str {
        assert!(self.success, "the command failed:\n{}", self.stderr);
        &self.stdout
    }

    /// The message of a command that must have failed.
    #[track_caller]
    pub fn failure(&self) -> &str {
        assert!(!self.success, "the command succeeded:\n{}", self.stdout);
        &self.stderr
    }
}

/// How a server is started.
#[derive(Clone)]
pub struct Launch {
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
}

pub struct Process {
    launch: Launch,
    log: NamedTempFile,
    /// The site's and the operator's.
    addresses: [String; 2],
    running: Mutex<Running>,
}

impl Process {
    pub async fn start(arguments: Vec<impl Into<String>>) -> Self {
        Self::of(Launch {
            arguments: arguments.into_iter().map(Into::into).collect(),
            environment: Vec::new(),
        })
        .await
    }

    pub(super) async fn of(launch: Launch) -> Self {
        let log = NamedTempFile::with_prefix("allot-log-").unwrap();
        let addresses = [(); 2].map(|()| "127.0.0.1:0".to_owned());
        let running = Mutex::new(Running::start(&launch, &addresses, &log));
        let mut process = Self { launch, log, addresses, running };
        eventually("the server listens", async || {
            assert!(process.is_running(), "the server has exited:\n{}", process.log());
            !process.logged("listening").is_empty()
        })
        .await;
        let line = &process.logged("listening")[0];
        process.addresses =
            ["site_address", "operator_address"].map(|key| line[key].as_str().unwrap().into());
        process
    }

    pub(super) fn launched_as(&self) -> Launch {
        self.launch.clone()
    }

    pub(super) async fn run_again(&self) {
        self.kill();
        // For a moment, some other test's outgoing connection may have one of the ports.
        eventually("the server listens again", async || {
            let starts = self.logged("listening").len();
            *self.running.lock() = Running::start(&self.launch, &self.addresses, &self.log);
            let listens = || self.logged("listening").len() > starts;
            eventually("the server listens or exits", async || listens() || !self.is_running()).await;
            listens()
        })
        .await;
    }

    pub fn address(&self) -> &str {
        &self.addresses[0]
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.addresses[0])
    }

    pub fn operator_url(&self) -> String {
        format!("http://{}", self.addresses[1])
    }

    pub fn id(&self) -> u32 {
        self.running.lock().server.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// The log's lines with this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.log();
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["message"] == message).collect()
    }

    pub fn is_running(&self) -> bool {
        self.running.lock().exit_status().is_none()
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.running.lock().kill();
    }

    /// Freezes the server, as a long pause of its machine would.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// Sends SIGTERM, without waiting.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub async fn stop(&self) {
        self.terminate();
        assert!(self.exited().await.success(), "the server did not stop cleanly");
    }

    pub async fn exited(&self) -> ExitStatus {
        eventually("the server exits", async || !self.is_running()).await;
        self.running.lock().exit_status().unwrap()
    }

    fn signal(&self, signal: Signal) {
        let mut running = self.running.lock();
        assert!(running.exit_status().is_none(), "the server has exited");
        kill_process(Pid::from_child(&running.server), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of the server at {}:\n{}", self.address(), self.log());
        }
    }
}

struct Running {
    server: Child,
    /// Kills the server when this process ends, since the shared one is never dropped.
    watchdog: Child,
}

impl Running {
    fn start(launch: &Launch, [site, operator]: &[String; 2], log: &NamedTempFile) -> Self {
        let stderr = fs::File::options().append(true).open(log.path()).unwrap();
        let mut command = allot(&[]);
        command.envs(launch.environment.clone()).args(&launch.arguments).args([
            "--listen",
            site,
            "--operator-listen",
            operator,
        ]);
        let server = command.stdout(Stdio::null()).stderr(stderr).spawn().unwrap();
        let mut watchdog = Command::new("sh");
        watchdog
            .args(["-c", r#"read -r line; kill -9 "$0"; rm -f "$1""#, &server.id().to_string()])
            .arg(log.path());
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Self { server, watchdog: watchdog.unwrap() }
    }

    /// Once the server is reaped its id may be reused, so the watchdog goes with it.
    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.server.try_wait().unwrap().inspect(|_| self.kill())
    }

    fn kill(&mut self) {
        for child in [&mut self.watchdog, &mut self.server] {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
