//! Which server a command talks to, and as whom.

use std::path::PathBuf;

use allot_model::Database;
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Credential};
use super::dev_file::{DEFAULT_DIRECTORY, DevFile};
use crate::tokens::sign::{Grant, Role};

const HEADING: &str = "Connection (none is needed beside `allot dev`)";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Secrets {
    /// The server's secret, to sign tokens with
    #[arg(long, global = true, env = "ALLOT_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    jwt_secret: Option<String>,
    /// The secret for operators' tokens, if it differs
    #[arg(long, global = true, env = "ALLOT_OPERATOR_SECRET", hide_env_values = true, value_name = "SECRET")]
    operator_secret: Option<String>,
    /// The directory of an `allot dev`, which supplies the settings that are left out
    #[arg(long, global = true, env = "ALLOT_DATA_DIR", default_value = DEFAULT_DIRECTORY, value_name = "DIR")]
    data_dir: PathBuf,
}

impl Secrets {
    /// The secret that signs tokens of this role.
    pub fn signing(&self, role: Role) -> Result<String> {
        let choose = |jwt: Option<String>, operator: Option<String>| {
            operator.filter(|_| role == Role::Operator).or(jwt)
        };
        if let Some(given) = choose(self.jwt_secret.clone(), self.operator_secret.clone()) {
            return Ok(given);
        }
        DevFile::read(&self.data_dir)?.and_then(|dev| choose(Some(dev.jwt_secret), dev.operator_secret)).with_context(|| {
            format!(
                "there is no secret to sign a token with, and no `allot dev` has run in {}. Start `allot dev` \
                 here, name its directory with --data-dir, or give --jwt-secret (ALLOT_JWT_SECRET).",
                self.data_dir.display()
            )
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Connection {
    /// The server's site listener [default: http://127.0.0.1:4000]
    #[arg(long, global = true, env = "ALLOT_URL", hide_env_values = true)]
    url: Option<String>,
    /// The server's operator listener [default: http://127.0.0.1:4001]
    #[arg(long, global = true, env = "ALLOT_OPERATOR_URL", hide_env_values = true, value_name = "URL")]
    operator_url: Option<String>,
    /// Which of the site's databases to use [default: live]
    #[arg(long, global = true, env = "ALLOT_DATABASE", ignore_case = true)]
    database: Option<Database>,
    /// A token to send, instead of signing one
    #[arg(long, global = true, env = "ALLOT_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    secrets: Secrets,
}

/// The site, database and role that the server found in our token.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bearer {
    pub id: String,
    database: String,
    role: String,
    pub time_zone: String,
}

impl Bearer {
    pub fn is_admin(&self) -> bool {
        self.role == "ADMIN"
    }
}

impl Connection {
    pub fn operator(&self) -> Result<Client> {
        let url = self.url_or(&self.operator_url, |dev| dev.operator_url, "http://127.0.0.1:4001")?;
        Client::new(&url, "--operator-url", self.credential(Grant::operator())?)
    }

    /// A client of a site: in `role` if one is asked for, else in that of `--token`, else as an admin.
    pub async fn site(&self, site: Option<&str>, role: Option<Role>) -> Result<(Client, Bearer)> {
        ensure!(site.is_some() || self.token.is_some(), "name the site with --site");
        let grant = Grant {
            site: site.map(str::to_owned),
            database: self.database,
            role: role.unwrap_or(Role::Admin),
            sub: (role == Some(Role::Member)).then(|| "allot".to_owned()),
        };
        let url = self.url_or(&self.url, |dev| dev.url, "http://127.0.0.1:4000")?;
        let client = Client::new(&url, "--url", self.credential(grant)?)?;

        // A token alone chooses where a request goes, so one that disagrees with the flags must not be used.
        let bearer: Bearer = client.graphql("{ site { id database role timeZone } }", json!({})).await?;
        let claims = [
            ("site", site.map(str::to_owned), bearer.id.clone()),
            ("database", self.database.map(claim), bearer.database.to_lowercase()),
            ("role", role.map(claim), bearer.role.to_lowercase()),
        ];
        for (name, asked, actual) in claims {
            if let Some(asked) = asked {
                ensure!(asked == actual, "--{name} is {asked}, but the {name} of --token is {actual}");
            }
        }
        Ok((client, bearer))
    }

    fn credential(&self, grant: Grant) -> Result<Credential> {
        Ok(match &self.token {
            Some(token) => Credential::Token(token.trim().to_owned()),
            None => Credential::Secret(self.secrets.signing(grant.role)?, grant),
        })
    }

    fn url_or(&self, given: &Option<String>, of_dev: fn(DevFile) -> String, usual: &str) -> Result<String> {
        Ok(match given {
            Some(url) => url.clone(),
            None => DevFile::read(&self.secrets.data_dir)?.map_or_else(|| usual.to_owned(), of_dev),
        })
    }
}

fn claim(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}
