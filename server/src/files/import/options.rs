//! What an import can be told: as flags of the command, or as the route's query, under the same names.

use std::str::FromStr;

use allot_store::Result;
use clap::{Args, FromArgMatches};

use crate::{files::cells::Shape, files::read::ReadOptions, files::refusal};

#[derive(Args, Clone, Debug, Default)]
pub struct ImportOptions {
    /// The column of ids, or "none". A row with a known id replaces that item [default: one headed id or _id]
    #[arg(long, env = "ALLOT_ID", value_name = "COLUMN")]
    pub id: Option<String>,
    /// A column's type: string, int, bigint, float, decimal, boolean, date, datetime, json,
    /// reference:COLLECTION, list:TYPE, or skip to leave it out; repeat it for more
    #[arg(long, env = "ALLOT_FIELD", value_name = "COLUMN=TYPE")]
    pub field: Vec<Declaration>,
    /// Check the file and report on it, but store nothing
    #[arg(long, env = "ALLOT_DRY_RUN", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    #[arg(hide_default_value = true, hide_possible_values = true, value_name = "BOOL")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub dry_run: bool,
    #[command(flatten)]
    pub read: ReadOptions,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub column: String,
    /// None for a column to leave out.
    pub shape: Option<Shape>,
}

impl FromStr for Declaration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (column, shape) = text.rsplit_once('=').ok_or("write COLUMN=TYPE, as in price=decimal")?;
        let shape = Some(shape.trim()).filter(|&shape| shape != "skip").map(str::parse).transpose()?;
        Ok(Self { column: column.to_owned(), shape })
    }
}

impl ImportOptions {
    /// The options alone, deaf to the environment: a server's variables must not steer its users' imports.
    fn parser() -> clap::Command {
        Self::augment_args(clap::Command::new("import").no_binary_name(true).disable_help_flag(true))
            .mut_args(|option| option.env(None))
    }

    pub fn from_query(query: &[(String, String)]) -> Result<Self> {
        let matches = Self::parser()
            .try_get_matches_from(query.iter().map(|(name, value)| format!("--{name}={value}")));
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let message = error.to_string();
            refusal(format!(
                "In the options: {}.",
                message.lines().next().unwrap_or_default().trim_start_matches("error: ")
            ))
        })
    }

    /// The query for the options among a command's arguments.
    pub fn query_of(matches: &clap::ArgMatches) -> Vec<(String, String)> {
        let mut query = Vec::new();
        for option in Self::parser().get_arguments() {
            for value in matches.get_raw(option.get_id().as_str()).into_iter().flatten() {
                query.extend(
                    option.get_long().map(|name| (name.to_owned(), value.to_string_lossy().into_owned())),
                );
            }
        }
        query
    }
}
