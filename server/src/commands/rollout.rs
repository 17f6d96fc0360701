//! `allot site roll-out`

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Client, Failure};
use super::{print, progress};

const START: &str = "mutation($template: ID!, $dryRun: Boolean!, $percent: Int!, $allowRemovals: Boolean!) {
    rollOut(template: $template, dryRun: $dryRun, percent: $percent, allowRemovals: $allowRemovals) { id }
}";
const WATCH: &str = "query($id: ID!, $after: ID) {
    rollout(id: $id) { state total changed unchanged conflicted conflicts(after: $after) { site message } }
}";

/// Give the sites that follow a template what has changed in it, and list those that cannot take it
#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollOut {
    /// The template's id
    template: String,
    /// Try it on each site's items, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The share of the sites to change. It is always the same sites, so it can be widened
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    percent: u8,
    /// Also make the changes that erase data
    #[arg(long)]
    allow_removals: bool,
}

#[derive(Deserialize)]
struct Rollout {
    state: String,
    total: u64,
    changed: u64,
    unchanged: u64,
    conflicted: u64,
    conflicts: Vec<Conflict>,
}

#[derive(Deserialize)]
struct Conflict {
    site: String,
    message: String,
}

impl RollOut {
    pub async fn run(self, client: &Client) -> Result<()> {
        let id = client.graphql::<Value>(START, &self).await?["id"].take();
        eprintln!(
            "Began the rollout {}. It goes on if this command is interrupted.",
            id.as_str().unwrap_or_default()
        );
        let (bar, mut after) = (progress::bar("Rolling out", 1), None);
        let ended = loop {
            let rollout: Rollout = match client.graphql(WATCH, json!({"id": id, "after": after})).await {
                Err(error) if Failure::is_passing(&error) => {
                    bar.set_message("waiting for the server");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
                rollout => rollout?,
            };
            bar.set_length(rollout.total);
            bar.set_position(rollout.changed + rollout.unchanged + rollout.conflicted);
            for Conflict { site, message } in &rollout.conflicts {
                bar.suspend(|| print(format_args!("{site}\t{message}")))?;
            }
            match rollout.conflicts.last() {
                Some(last) => after = Some(last.site.clone()),
                None if rollout.state == "RUNNING" => tokio::time::sleep(Duration::from_millis(250)).await,
                None => break rollout,
            }
        };
        drop(bar);
        let Rollout { total, changed, unchanged, conflicted, .. } = ended;
        let verb = if self.dry_run { "would be changed" } else { "changed" };
        print(format_args!(
            "Of {total} sites: {changed} {verb}, {unchanged} unchanged, {conflicted} in conflict."
        ))?;
        ensure!(ended.state == "DONE", "the rollout was cancelled");
        ensure!(conflicted == 0, "the sites in conflict stay as they were");
        Ok(())
    }
}
