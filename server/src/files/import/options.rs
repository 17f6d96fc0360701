//! What an import can be told: as flags of the command, or as the route's query, under the same names.

use std::str::FromStr;

use allot_model::FieldType;
use allot_store::Result;
use clap::{Args, FromArgMatches};

use crate::{files::cells::Shape, files::read::ReadOptions, files::refusal};

/// The fields that every item has, and that a column can fill.
pub const SYSTEM_FIELDS: [(&str, FieldType); 3] = [
    ("_owner", FieldType::Reference),
    ("_createdDate", FieldType::DateTime),
    ("_updatedDate", FieldType::DateTime),
];

#[derive(Args, Clone, Debug, Default)]
#[command(mut_args = switch)]
pub struct ImportOptions {
    /// The column of ids, or "none" [default: _id, the one that the collection remembers, or id]
    #[arg(long, env = "ALLOT_ID", value_name = "COLUMN")]
    pub id: Option<String>,
    /// Find each row's item by this column's field, instead of by its id; repeat it for several that do so together
    #[arg(id = "match", long, env = "ALLOT_MATCH", value_name = "COLUMN")]
    pub matched: Vec<String>,
    /// Add rows that have no id to a collection that has items
    #[arg(long, env = "ALLOT_APPEND")]
    pub append: bool,
    /// Replace each row's whole item, instead of changing the fields that the file has
    #[arg(long, env = "ALLOT_REPLACE")]
    pub replace: bool,
    /// A column's type: string, int, bigint, float, decimal, boolean, date, datetime, json, reference:COLLECTION or
    /// list:TYPE; or _owner, _createdDate, _updatedDate; or skip to leave it out. Repeat it for more
    #[arg(long, env = "ALLOT_FIELD", value_name = "COLUMN=TYPE")]
    pub field: Vec<Declaration>,
    /// Import a last row that is the sum of the others
    #[arg(long, env = "ALLOT_KEEP_TOTALS")]
    pub keep_totals: bool,
    /// Check the file and report on it, but store nothing
    #[arg(long, env = "ALLOT_DRY_RUN")]
    pub dry_run: bool,
    #[command(flatten)]
    pub read: ReadOptions,
}

/// Lets a flag also be given a value, as it is in a query.
fn switch(option: clap::Arg) -> clap::Arg {
    if !matches!(option.get_action(), clap::ArgAction::SetTrue) {
        return option;
    }
    let option = option.action(clap::ArgAction::Set).num_args(0..=1).require_equals(true).required(false);
    let option = option.default_value("false").default_missing_value("true").value_name("BOOL");
    option
        .value_parser(clap::builder::BoolishValueParser::new())
        .hide_default_value(true)
        .hide_possible_values(true)
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub column: String,
    pub fate: Fate,
}

/// What an option makes of a column.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Skipped,
    /// One of [`SYSTEM_FIELDS`].
    System(&'static str, FieldType),
    Field(Shape),
}

impl Fate {
    pub fn system(name: &str) -> Option<Self> {
        SYSTEM_FIELDS.into_iter().find(|(known, _)| *known == name).map(|(name, of)| Self::System(name, of))
    }
}

impl FromStr for Declaration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (column, fate) = text.rsplit_once('=').ok_or("write COLUMN=TYPE, as in price=decimal")?;
        let fate = match fate.trim() {
            "skip" => Fate::Skipped,
            "_id" => return Err("name the column of ids with --id".to_owned()),
            other => Fate::system(other).map_or_else(|| other.parse().map(Fate::Field), Ok)?,
        };
        Ok(Self { column: column.to_owned(), fate })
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
