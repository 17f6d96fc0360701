//! `allot serve`

use anyhow::Result;
use clap::Args;

use crate::{mode::Mode, serve::Server, settings::Settings};

/// Run the server against a MongoDB replica set
#[derive(Args)]
#[command(after_help = "\
Examples:
  ALLOT_JWT_SECRET=$(cat secret) allot serve --mongodb-uri 'mongodb://db1,db2,db3/allot?replicaSet=main'
  allot serve --mongodb-uri mongodb://db/allot --cluster large=mongodb://big/allot --listen 0.0.0.0:4000 \\
    --jwks-url https://id.example.com/keys --jwt-issuer https://id.example.com --jwt-audience allot")]
pub struct Serve {
    /// The cluster "default". Its database name (allot if it has none) starts that of every database used
    #[arg(long, env = "ALLOT_MONGODB_URI", hide_env_values = true, value_name = "URI")]
    mongodb_uri: String,
    /// Another cluster to place sites on; repeat it for more, or separate them with spaces
    #[arg(
        long,
        env = "ALLOT_CLUSTER",
        hide_env_values = true,
        value_name = "NAME=URI",
        value_delimiter = ' '
    )]
    cluster: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let clusters =
            self.cluster.iter().filter(|cluster| !cluster.is_empty()).map(|cluster| named(cluster));
        let clusters: Vec<_> = clusters.collect::<Result<_>>()?;
        let stop = stop_signal()?;
        Server::start(&self.mongodb_uri, &clusters, self.settings, Mode::Production)
            .await?
            .run_until(stop)
            .await
    }
}

/// Not a parser for clap, whose errors would repeat the URI, password and all.
fn named(cluster: &str) -> Result<(String, String)> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    match cluster.split_once('=') {
        Some((name, uri)) if is_name(name) => Ok((name.to_owned(), uri.to_owned())),
        _ => {
            anyhow::bail!("--cluster takes NAME=URI, with a name of letters, digits, hyphens and underscores")
        }
    }
}

/// Resolves at Ctrl-C or SIGTERM, which from now on no longer end the process. A further Ctrl-C does.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tokio::spawn(async move {
            interrupt.recv().await;
            std::process::exit(130);
        });
    })
}
