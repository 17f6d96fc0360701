//! `allot pull` and `allot apply`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{connection::Connection, print};

/// Print a site's definitions as JSON, to keep in a file
#[derive(Args)]
#[command(after_help = "Example:\n  allot pull --site shop > shop.json")]
pub struct Pull {
    /// The site's id
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// Make a site's definitions equal those of a file, all or nothing
#[derive(Args)]
#[command(after_help = "Example:\n  allot apply shop.json --site shop --dry-run")]
pub struct Apply {
    /// A file as `allot pull` prints it
    file: PathBuf,
    /// The site's id
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also make the changes that erase data
    #[arg(long)]
    allow_removals: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Plan {
    applied: bool,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    path: String,
    kind: String,
    problem: Option<String>,
}

impl Pull {
    pub async fn run(self) -> Result<()> {
        let (client, _) = self.connection.site(self.site.as_deref(), None).await?;
        print(format_args!("{:#}", client.graphql::<Value>("{ definitions }", json!({})).await?))
    }
}

impl Apply {
    pub async fn run(self) -> Result<()> {
        const APPLY: &str = "mutation($definitions: JSON!, $dryRun: Boolean!, $allowRemovals: Boolean!) {
            applyDefinitions(definitions: $definitions, dryRun: $dryRun, allowRemovals: $allowRemovals) {
                applied changes { path kind problem }
            }
        }";
        #[derive(serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Variables<'a> {
            /// As it is written, so that no number loses digits on the way.
            definitions: &'a RawValue,
            dry_run: bool,
            allow_removals: bool,
        }
        let name = self.file.display();
        let bytes = std::fs::read(&self.file).with_context(|| format!("cannot read {name}"))?;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_garbled, "{name} is not UTF-8. Save it as that");
        let definitions = serde_json::from_str(&text).with_context(|| format!("{name} is not JSON"))?;
        let (client, _) = self.connection.site(self.site.as_deref(), None).await?;
        let variables = Variables { definitions, dry_run: self.dry_run, allow_removals: self.allow_removals };
        let Plan { applied, changes } =
            client.graphql(APPLY, variables).await.with_context(|| name.to_string())?;
        for Change { path, kind, problem } in &changes {
            let verb = match kind.as_str() {
                "INSERTED" => "add",
                "REMOVED" => "remove",
                _ => "change",
            };
            print(format_args!(
                "{verb:<7}{path}{}",
                problem.as_ref().map(|it| format!("\n       {it}")).unwrap_or_default()
            ))?;
        }
        ensure!(
            changes.iter().all(|change| change.problem.is_none()),
            "nothing was changed, because of the problems above"
        );
        print(match (changes.len(), applied) {
            (0, _) => "The site has these definitions already.".to_owned(),
            (count, true) => format!("Made {count} change(s)."),
            (count, false) => format!("It would make {count} change(s)."),
        })
    }
}
