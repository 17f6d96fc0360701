//! The command line. Apart from the servers, every command is a client of the HTTP API.

mod backup;
mod client;
mod connection;
mod definitions;
#[cfg(feature = "dev")]
mod dev;
mod dev_file;
mod export;
mod import;
mod progress;
mod record;
mod rollout;
mod schema;
mod serve;
mod site;
mod token;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// A GraphQL data service for platforms that host very many websites.
#[derive(Parser)]
#[command(name = "allot", version, max_term_width = 110, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  allot dev                                                    Run everything, with a demo site
  allot site create shop --time-zone Europe/London             Make a site
  allot import products.csv --site shop --collection products  Fill a collection from a spreadsheet
  allot token --site shop --role visitor --ttl 1y              Sign a token for the site's pages";

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "dev")]
    Dev(dev::Dev),
    Serve(serve::Serve),
    Token(token::Token),
    Site(site::Site),
    Import(import::Import),
    Export(export::Export),
    Record(record::Record),
    Schema(schema::Schema),
    Pull(definitions::Pull),
    Apply(definitions::Apply),
    #[command(hide = true)]
    Unpack(crate::files::read::workbook::Unpack),
    /// Print a script that completes allot's commands in a shell
    #[command(
        after_help = "Examples:\n  source <(allot completions bash)\n  allot completions fish | source"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Does what the process's arguments say. The runtime starts here, or the binary would compile the async code again.
    #[tokio::main]
    pub async fn run() -> Result<()> {
        let arguments = Self::command().get_matches();
        match Self::from_arg_matches(&arguments)?.command {
            #[cfg(feature = "dev")]
            Command::Dev(dev) => dev.run().await,
            Command::Serve(serve) => serve.run().await,
            Command::Token(token) => token.run(),
            Command::Site(site) => site.run().await,
            Command::Import(import) => {
                import.run(arguments.subcommand_matches("import").unwrap_or(&arguments)).await
            }
            Command::Export(export) => export.run().await,
            Command::Record(record) => record.run().await,
            Command::Schema(schema) => schema.run().await,
            Command::Pull(pull) => pull.run().await,
            Command::Apply(apply) => apply.run().await,
            Command::Unpack(unpack) => unpack.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "allot", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
        }
    }
}

/// Writes a result to standard output. Unlike `println!`, it does not panic when the reader has gone.
fn print(result: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{result}")?)
}
