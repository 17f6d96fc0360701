//! `allot dev`

mod demo;
mod traffic;

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use allot_mongod::Mongod;
use anyhow::{Context, Result};
use clap::Args;
use jiff::SignedDuration;

use super::client::{Client, Credential};
use super::dev_file::{DEFAULT_DIRECTORY, DevFile};
use super::print;
use super::serve::stop_signal;
use crate::mode::Mode;
use crate::serve::Server;
use crate::settings::{DEFAULT_BODY_BYTES, Settings};
use crate::tokens::sign::{Grant, Role};

const TOKEN_DAYS: i64 = 30;

/// Run a private MongoDB and the server, with a demo site
///
/// It uses the mongod that MONGOD names, else one on the PATH, else installs one from conda-forge.
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot dev
  allot dev --data-dir ~/allot-data --listen 127.0.0.1:5000 --operator-listen 127.0.0.1:5001")]
pub struct Dev {
    /// Where to keep the data and the generated secret
    #[arg(long, env = "ALLOT_DATA_DIR", default_value = DEFAULT_DIRECTORY, value_name = "DIR")]
    data_dir: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

impl Dev {
    pub async fn run(self) -> Result<()> {
        let Self { data_dir, mut settings } = self;
        if !data_dir.exists() {
            let created =
                fs::create_dir_all(&data_dir).and_then(|()| fs::write(data_dir.join(".gitignore"), "*\n"));
            created.with_context(|| format!("cannot create {}", data_dir.display()))?;
        }
        eprintln!("Starting MongoDB in {}", data_dir.display());
        let (database, demo_is_due) = (data_dir.join("mongodb"), data_dir.join("demo-is-due"));
        if !database.exists() {
            fs::write(&demo_is_due, "").with_context(|| format!("cannot write in {}", data_dir.display()))?;
        }
        let mut mongod = Mongod::start(database).await?;

        let earlier = DevFile::read(&data_dir)?.map(|file| file.jwt_secret);
        let secret =
            settings.tokens.jwt_secret.or(earlier).unwrap_or_else(|| hex::encode(rand::random::<[u8; 32]>()));
        settings.tokens.jwt_secret = Some(secret.clone());
        let operator_secret = settings.tokens.operator_secret.clone();
        let describe = |server: &Server| DevFile {
            url: url(server.site_address),
            operator_url: url(server.operator_address),
            jwt_secret: secret.clone(),
            operator_secret: operator_secret.clone(),
        };
        if demo_is_due.exists() {
            create_demo(&mongod, settings.clone(), describe).await.context("cannot create the demo site")?;
            fs::remove_file(demo_is_due)?;
        }

        let stop = stop_signal()?;
        let server = Server::start(&mongod.uri(), &[], settings, Mode::Dev).await?;
        let file = describe(&server);
        file.write(&data_dir)?;
        server.ready().await?;
        greet(&file)?;
        tokio::select! {
            stopped = server.run_until(stop) => stopped?,
            failure = mongod.failure() => return Err(failure),
        }
        mongod.stop().await
    }
}

/// Uses a server of its own, so that the real one is never seen ready with half a demo.
async fn create_demo(
    mongod: &Mongod,
    mut settings: Settings,
    describe: impl Fn(&Server) -> DevFile,
) -> Result<()> {
    let anywhere = (Ipv4Addr::LOCALHOST, 0).into();
    (settings.listen, settings.operator_listen) = (anywhere, anywhere);
    (settings.stop_delay_ms, settings.store.limits) = Default::default();
    (settings.metrics.fold_delay_ms, settings.metrics.visit_wait_seconds) = (500, 60);
    settings.capacity.max_body_bytes = DEFAULT_BODY_BYTES;
    let server = Server::start(&mongod.uri(), &[], settings, Mode::Dev).await?;
    server.ready().await?;
    let DevFile { url, operator_url, jwt_secret, operator_secret } = describe(&server);
    let operator =
        Credential::Secret(operator_secret.unwrap_or_else(|| jwt_secret.clone()), Grant::operator());
    let admin = Credential::Secret(jwt_secret, Grant::site(demo::SITE, Role::Admin));
    demo::create(
        &Client::new(&operator_url, "--operator-url", operator)?,
        &Client::new(&url, "--url", admin)?,
    )
    .await?;
    server.run_until(async {}).await
}

fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

fn greet(DevFile { url, operator_url, jwt_secret, .. }: &DevFile) -> Result<()> {
    let token = |role, sub: Option<&str>| {
        let grant = Grant { sub: sub.map(str::to_owned), ..Grant::site(demo::SITE, role) };
        grant.sign(jwt_secret, SignedDuration::from_hours(24 * TOKEN_DAYS))
    };
    let (visitor, member) = (token(Role::Visitor, None)?, token(Role::Member, Some("member-1"))?);
    let admin = token(Role::Admin, None)?;
    print(format_args!(
        "
Allot is ready. Ctrl-C stops it.

  Console       {url}/
  GraphQL       {url}/graphql
  Operator API  {operator_url}/graphql

Tokens for the site demo, good for {TOKEN_DAYS} days:

  visitor  {visitor}
  member   {member}
  admin    {admin}

To bring your own spreadsheet, drop it on the console's Data or Playground, or run:

  allot import FILE --site demo --collection NAME
"
    ))
}
