//! `allot schema`

use anyhow::{Result, ensure};
use clap::Args;
use reqwest::Method;

use super::{connection::Connection, print};
use crate::tokens::sign::Role;

/// Print a site's GraphQL schema, for code generators
#[derive(Args)]
#[command(after_help = "Example:\n  allot schema --site shop --role visitor > schema.graphql")]
pub struct Schema {
    /// The site's id
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    /// Whose schema: each role sees only what it may use [default: admin]
    #[arg(long, env = "ALLOT_ROLE", ignore_case = true)]
    role: Option<Role>,
    #[command(flatten)]
    connection: Connection,
}

impl Schema {
    pub async fn run(self) -> Result<()> {
        ensure!(self.role != Some(Role::Operator), "a site's roles are visitor, member and admin");
        let (client, _) = self.connection.site(self.site.as_deref(), self.role).await?;
        let response = client.send(client.request(Method::GET, &["schema.graphql"])?).await?;
        print(response.text().await.map_err(|error| client.lost(error))?.trim_end())
    }
}
