//! `allot token`

use allot_model::Database;
use anyhow::{Result, ensure};
use clap::Args;
use jiff::{SignedDuration, Span, Timestamp, tz::TimeZone};

use super::{connection::Secrets, print};
use crate::tokens::sign::{Grant, Role};

/// Print a token signed with the secret
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot token --site shop --role visitor --ttl 1y
  allot token --site shop --role member --sub user-17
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
    /// How long the token lasts: 90s, 15m, 1h, 30d, 1y
    #[arg(long, env = "ALLOT_TTL", default_value = "1h", value_parser = lifetime)]
    ttl: SignedDuration,
    #[command(flatten)]
    secrets: Secrets,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let Self { site, role, database, sub, ttl, secrets } = self;
        match role {
            Role::Operator => ensure!(site.is_none(), "an operator's token is for no site: leave out --site"),
            _ => ensure!(site.is_some(), "name the token's site with --site"),
        }
        ensure!(role != Role::Member || sub.is_some(), "a member's token needs the member's id: give --sub");
        print(Grant { site, database, role, sub }.sign(&secrets.signing(role)?, ttl)?)
    }
}

fn lifetime(text: &str) -> Result<SignedDuration, &'static str> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    let lifetime = text.parse::<Span>().and_then(|span| span.to_duration(&now)).ok();
    lifetime.filter(|lifetime| lifetime.as_secs() > 0).ok_or("give a length of time, such as 15m, 1h or 30d")
}
