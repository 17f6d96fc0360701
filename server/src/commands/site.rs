//! `allot site`: the operator API, from a shell.

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, Subcommand, ValueEnum};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Client, Failure};
use super::connection::Connection;
use super::{backup, print, progress, rollout::RollOut};

/// Create, inspect, move, back up and remove sites
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot site create shop --time-zone Europe/London
  allot site create bakery --template shop --template-items categories
  allot site list
  allot site move shop --storage dedicated --cluster large
  allot site backup shop shop.backup.gz")]
pub struct Site {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Action {
    /// Create a site
    Create(SiteInput),
    /// List the sites, one on each line: id, storage, cluster, pool and time zone
    List(Place),
    /// Print a site's placement, limits and usage as JSON
    Show {
        id: String,
    },
    /// Move a site to other storage while it serves, and wait until it is there
    Move {
        id: String,
        /// A pool shared with other sites, or collections of its own
        #[arg(long, visible_alias = "to", ignore_case = true)]
        storage: Storage,
        #[command(flatten)]
        place: Place,
    },
    /// Remove a site and erase all that it stored
    Remove {
        id: String,
        /// Do not ask first, as it otherwise does at a terminal
        #[arg(long, short)]
        yes: bool,
    },
    /// Write a whole site to a file while it serves: definitions, both databases' items, and metrics
    Backup {
        id: String,
        /// It is gzipped if its name ends in .gz
        file: PathBuf,
    },
    RollOut(RollOut),
    /// Make a site from a backup, under any unused id, or put a backup in the place of a site
    Restore {
        id: String,
        file: PathBuf,
        /// The cluster to place it on
        #[arg(long)]
        cluster: Option<String>,
        /// Replace all that the site has. Its tokens, limits and place stay
        #[arg(long, conflicts_with = "cluster")]
        replace: bool,
    },
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct SiteInput {
    /// 1 to 64 letters, digits, hyphens and underscores
    id: String,
    /// An IANA name. It fixes where the site's days begin, and cannot change
    #[arg(long, env = "ALLOT_TIME_ZONE", default_value = "UTC", value_name = "ZONE")]
    time_zone: String,
    /// A site whose collection and metric definitions the new one starts with
    #[arg(long, value_name = "SITE")]
    template: Option<String>,
    /// A collection of the template whose live items are copied too; repeat it for more
    #[arg(long, requires = "template", value_name = "COLLECTION")]
    template_items: Vec<String>,
    /// The cluster to place it on
    #[arg(long)]
    cluster: Option<String>,
}

#[derive(Args)]
struct Place {
    /// A cluster's name
    #[arg(long)]
    cluster: Option<String>,
    /// A pool's name
    #[arg(long)]
    pool: Option<String>,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "UPPERCASE")]
enum Storage {
    Shared,
    Dedicated,
}

impl Site {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.operator()?;
        match self.action {
            Action::Create(input) => {
                let create = "mutation($input: SiteInput!) { createSite(input: $input) { id } }";
                client.graphql::<Value>(create, json!({ "input": input })).await?;
                print(format_args!("Created the site {} in the time zone {}.", input.id, input.time_zone))
            }
            Action::List(place) => list(&client, place).await,
            Action::Show { id } => show(&client, &id).await,
            Action::Move { id, storage, place } => relocate(&client, &id, storage, place).await,
            Action::Backup { id, file } => backup::backup(&client, &id, &file).await,
            Action::RollOut(rollout) => rollout.run(&client).await,
            Action::Restore { id, file, cluster, replace } => {
                backup::restore(&client, &id, &file, cluster.as_deref(), replace).await
            }
            Action::Remove { id, yes } => remove(&client, &id, yes).await,
        }
    }
}

async fn remove(client: &Client, id: &str, yes: bool) -> Result<()> {
    if !yes && stdin().is_terminal() {
        let site: Option<Value> =
            client.graphql("query($id: ID!) { site(id: $id) { id } }", json!({ "id": id })).await?;
        site.ok_or_else(|| no_such_site(id))?;
        eprint!("Remove the site {id} and erase all that it stores, for good? [y/N] ");
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        if !["y", "yes", id].iter().any(|yes| answer.trim().eq_ignore_ascii_case(yes)) {
            bail!("{id} was not removed");
        }
    }
    let remove = "mutation($id: ID!) { removeSite(id: $id) }";
    if client.graphql::<Option<bool>>(remove, json!({ "id": id })).await? != Some(true) {
        return Err(no_such_site(id));
    }
    print(format_args!("Removed the site {id}."))
}

async fn list(client: &Client, Place { cluster, pool }: Place) -> Result<()> {
    const PAGE: &str = "query($cluster: String, $pool: String, $first: Int!, $after: String) {
        sites(cluster: $cluster, pool: $pool, first: $first, after: $after) {
            nodes { id timeZone placement { storage cluster pool } }
            pageInfo { hasNextPage endCursor }
        }
    }";
    let (mut first, mut after) = (1000, Value::Null);
    loop {
        let variables = json!({ "cluster": cluster, "pool": pool, "first": first, "after": after });
        let page: Value = match client.graphql(PAGE, variables).await {
            // The server's pages may be smaller than usual.
            Err(error) if first > 1 && Failure::code_of(&error) == Some("LIMIT_EXCEEDED") => {
                first /= 2;
                continue;
            }
            page => page?,
        };
        for site in page["nodes"].as_array().into_iter().flatten() {
            let place = &site["placement"];
            let cells =
                [&site["id"], &place["storage"], &place["cluster"], &place["pool"], &site["timeZone"]];
            print(cells.map(|cell| cell.as_str().unwrap_or("-")).join("\t"))?;
        }
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(());
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
}

async fn show(client: &Client, id: &str) -> Result<()> {
    const SITE: &str = "query($id: ID!) { site(id: $id) {
        id timeZone createdAt suspended template
        placement { storage cluster pool }
        limits { requestsPerSecond visitorWritesPerMinute items bytes }
        usage { items bytes }
        indexes { name collection keys { field direction } unique }
        relocation { id to { storage cluster pool } state copied total }
        failedJobs { kind state attempts error at }
    } }";
    let site: Option<Value> = client.graphql(SITE, json!({ "id": id })).await?;
    print(format_args!("{:#}", site.ok_or_else(|| no_such_site(id))?))
}

async fn relocate(client: &Client, id: &str, storage: Storage, Place { cluster, pool }: Place) -> Result<()> {
    const START: &str = "mutation($id: ID!, $to: Destination!) { relocateSite(id: $id, to: $to) { id } }";
    const WATCH: &str = "query($id: ID!) { relocation(id: $id) { state copied total pauseMs error } }";
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Relocation {
        state: String,
        copied: u64,
        total: u64,
        pause_ms: Option<u64>,
        error: Option<String>,
    }

    let to = json!({ "storage": storage, "cluster": cluster, "pool": pool });
    let started: Value = client.graphql(START, json!({ "id": id, "to": to })).await?;
    let bar = progress::bar("Moving", 1);
    let ended = loop {
        let relocation: Relocation = client.graphql(WATCH, &started).await.map_err(|error| {
            error.context(format!("the move goes on, and `allot site show {id}` tells how far it is"))
        })?;
        if matches!(relocation.state.as_str(), "DONE" | "CANCELLED" | "FAILED") {
            break relocation;
        }
        bar.set_message(relocation.state.to_lowercase().replace('_', " "));
        bar.set_length(relocation.total);
        bar.set_position(relocation.copied);
        tokio::time::sleep(Duration::from_millis(250)).await;
    };
    drop(bar);
    if ended.state != "DONE" {
        bail!("{id} stays where it was: {}", ended.error.as_deref().unwrap_or("the move was cancelled"));
    }
    print(format_args!("Moved the site {id}. Its writes waited for {} ms.", ended.pause_ms.unwrap_or(0)))
}

fn no_such_site(id: &str) -> anyhow::Error {
    Failure::new("SITE_NOT_FOUND", format!("There is no site {id:?}. `allot site list` names the sites."))
        .into()
}
