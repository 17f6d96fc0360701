//! `allot token`

use allot_model::Database;
use anyhow::{Result, ensure};
use clap::Args;
use jiff::{SignedDuration, Span, Timestamp, tz::TimeZone};
use serde_json::{Map, Value, json};

use super::{connection::Secrets, print};
use crate::tokens::sign::{Grant, Role};

/// Print a token signed with the secret
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot token --site shop --role visitor --ttl 1y
  allot token --site shop --role member --sub user-17
  allot token --site shop --role member --sub user-17 --also editor
  allot token --site shop --role admin --database sandbox
  allot token --role operator --ttl 10m")]
pub struct Token {
    /// The site's id. An operator has none
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    /// What the bearer may do
    #[arg(long, env = "ALLOT_ROLE", ignore_case = true)]
    role: Role,
    /// Which of the site's databases the token opens [default: live]
    #[arg(long, env = "ALLOT_DATABASE", ignore_case = true)]
    database: Option<Database>,
    /// The member's id, which owns the items that they insert
    #[arg(long, env = "ALLOT_SUB")]
    sub: Option<String>,
    /// A role that grants name, beside a member's own; repeat it for more
    #[arg(long, env = "ALLOT_ALSO", value_name = "ROLE")]
    also: Vec<String>,
    /// More claims for grants, as a JSON object: {"teams": ["north"]}
    #[arg(long, env = "ALLOT_CLAIMS", value_name = "JSON", value_parser = claims, default_value = "{}")]
    claims: Map<String, Value>,
    /// How long the token lasts: 90s, 15m, 1h, 30d, 1y
    #[arg(long, env = "ALLOT_TTL", default_value = "1h", value_parser = lifetime)]
    ttl: SignedDuration,
    #[command(flatten)]
    secrets: Secrets,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let Self { site, role, database, sub, also, mut claims, ttl, secrets } = self;
        match role {
            Role::Operator => ensure!(site.is_none(), "an operator's token is for no site: leave out --site"),
            _ => ensure!(site.is_some(), "name the token's site with --site"),
        }
        ensure!(role != Role::Member || sub.is_some(), "a member's token needs the member's id: give --sub");
        ensure!(role == Role::Member || also.is_empty(), "--also is for a member's token");
        ensure!(also.iter().all(|role| role != "admin"), "for an admin's token, use --role admin");
        if !also.is_empty() {
            claims.insert("role".to_owned(), json!([vec!["member".to_owned()], also].concat()));
        }
        print(Grant { site, database, role, sub }.sign_with(claims, &secrets.signing(role)?, ttl)?)
    }
}

fn claims(text: &str) -> Result<Map<String, Value>, String> {
    let claims: Map<_, _> =
        serde_json::from_str(text).map_err(|fault| format!("give a JSON object: {fault}"))?;
    match ["site", "database", "role", "sub", "iat", "exp"]
        .into_iter()
        .find(|name| claims.contains_key(*name))
    {
        Some(name) => Err(format!("{name} comes from the other options")),
        None => Ok(claims),
    }
}

fn lifetime(text: &str) -> Result<SignedDuration, &'static str> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    let lifetime = text.parse::<Span>().and_then(|span| span.to_duration(&now)).ok();
    lifetime.filter(|lifetime| lifetime.as_secs() > 0).ok_or("give a length of time, such as 15m, 1h or 30d")
}
