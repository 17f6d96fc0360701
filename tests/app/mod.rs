//! What a test asks for: an app with a database of its own, sites in it, and typed callers.

mod answer;
mod caller;
mod data;
pub mod docs;
mod mongo;
mod process;
mod proxy;
mod region;
mod site;
mod socket;

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use allot_mongod::Mongod;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub use self::answer::Answer;
pub use self::caller::{Caller, sign};
pub use self::data::real_data;
pub use self::process::{Outcome, Process, allot};
pub use self::proxy::{Link, Proxy};
pub use self::region::Region;
pub use self::site::Site;
pub use self::socket::Socket;

pub const SECRET: &str = "a secret that is long enough for HS256";
/// How long a test waits for what must happen. It is generous, as machines that run tests are busy.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// One server. It ends with its last clone; the [`Process`] that it derefs to can end it sooner.
#[derive(Clone)]
pub struct TestApp {
    process: Arc<Process>,
    /// Starts the name of each of the app's MongoDB databases.
    pub database: String,
    pub uri: String,
    http: reqwest::Client,
}

impl TestApp {
    /// The server of all the tests that need only sites of their own. Never stop it.
    pub async fn shared() -> Self {
        static SHARED: OnceCell<TestApp> = OnceCell::const_new();
        // A client's connections belong to one test's runtime.
        Self { http: client(), ..SHARED.get_or_init(Self::start).await.clone() }
    }

    /// A server with a database of its own.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(flags: &[&str]) -> Self {
        Self::start_on(&Mongod::shared().uri_for(&unique("test")), flags).await
    }

    pub async fn start_on(uri: &str, flags: &[&str]) -> Self {
        let app = Self::launch(uri, flags).await;
        app.ready().await;
        app
    }

    /// A server that listens, but may not be ready.
    pub async fn launch(uri: &str, flags: &[&str]) -> Self {
        let mut arguments = vec!["serve", "--mongodb-uri", uri];
        for default in [["--jwt-secret", SECRET], ["--open-pools", "1"]] {
            arguments.extend(default.iter().filter(|_| !flags.contains(&default[0])));
        }
        let process = Arc::new(Process::start([&arguments, flags].concat()).await);
        let database = uri.split(['/', '?']).nth(3).expect("a URI that names a database").to_owned();
        Self { process, database, uri: uri.to_owned(), http: client() }
    }

    /// One more server on the same data, with the same flags.
    pub async fn another(&self) -> Self {
        let app = self.another_in(Vec::new()).await;
        app.ready().await;
        app
    }

    /// Like [`Self::another`], with some environment variables. It listens, but may not be ready.
    pub async fn another_in(&self, environment: Vec<(&'static str, String)>) -> Self {
        let launch = process::Launch { environment, ..self.process.launched_as() };
        Self { process: Arc::new(Process::of(launch).await), ..self.clone() }
    }

    /// A server with a MongoDB of its own, which must be kept as long as it is.
    pub async fn alone(flags: &[&str]) -> (Self, Mongod) {
        let mongod = Mongod::temporary().await.unwrap();
        (Self::start_on(&mongod.uri_for("allot"), flags).await, mongod)
    }

    /// Kills the server if it runs, and starts it again at the same addresses.
    pub async fn restart(&self) {
        self.process.run_again().await;
        self.ready().await;
    }

    pub async fn ready(&self) {
        eventually("the server is ready", async || {
            assert!(self.is_running(), "the server has exited:\n{}", self.log());
            self.probe("/readyz").await == Some(200)
        })
        .await;
    }

    /// The status of a path on the operator listener, if it answers.
    pub async fn probe(&self, path: &str) -> Option<u16> {
        let response = self.http.get(format!("{}{path}", self.operator_url())).send().await;
        Some(response.ok()?.status().as_u16())
    }

    /// The sum of the samples at `/metrics` that start so: `allot_errors_total{code="TIMEOUT"}`.
    pub async fn gauge(&self, name: &str) -> f64 {
        let text = self.nobody().at(&self.operator_url()).get("/metrics").await.text;
        let samples = text
            .lines()
            .filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '{'])));
        let values: Vec<f64> =
            samples.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
        assert!(!values.is_empty(), "no {name} among:\n{text}");
        values.iter().sum()
    }

    pub fn operator(&self) -> Caller {
        self.bearer(&sign(json!({"role": "operator"}))).at(&self.operator_url())
    }

    /// A caller of the site listener with any token.
    pub fn bearer(&self, token: &str) -> Caller {
        Caller::new(self, Some(token))
    }

    /// A caller of the site listener with no token.
    pub fn nobody(&self) -> Caller {
        Caller::new(self, None)
    }

    /// A new, empty site.
    pub async fn site(&self) -> Site {
        self.site_from(json!({})).await
    }

    /// A new site, in which an admin has run `definitions`, a mutation.
    pub async fn site_with(&self, definitions: &str) -> Site {
        let site = self.site().await;
        site.admin().query(definitions).await.data();
        site
    }

    /// A new site from a `SiteInput`, which may leave out the id.
    pub async fn site_from(&self, mut input: Value) -> Site {
        let id = input["id"].as_str().map_or_else(|| unique("site"), str::to_owned);
        input["id"] = json!(id);
        let create = "mutation($input: SiteInput!) { createSite(input: $input) { id } }";
        self.operator().query_with(create, json!({"input": input})).await.data();
        self.site_named(&id)
    }

    /// A site that was made some other way, or not at all.
    pub fn site_named(&self, id: &str) -> Site {
        Site::new(self, id)
    }

    /// Runs a client command against this server: `app.command(&["site", "list"])`.
    pub async fn command(&self, arguments: &[&str]) -> Outcome {
        let mut command = allot(arguments);
        command.env("ALLOT_URL", self.url()).env("ALLOT_OPERATOR_URL", self.operator_url());
        Outcome::of(command.env("ALLOT_JWT_SECRET", SECRET)).await
    }
}

impl Deref for TestApp {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// Waits until `holds` does, and fails the test if it never will. `what` completes "waiting until".
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

/// A name that no other test has.
pub fn unique(kind: &str) -> String {
    format!("{kind}{:012x}", rand::random::<u64>() >> 16)
}

fn client() -> reqwest::Client {
    // With no roots to load, a client takes no time to make.
    let builder = reqwest::Client::builder().no_proxy().no_gzip().tls_certs_only([]);
    builder.timeout(PATIENCE).build().unwrap()
}
