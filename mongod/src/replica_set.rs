//! Turns running `mongod` processes into a replica set.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, ServerAddress};
use mongodb::{Client, Database};
use tokio::net::TcpStream;

use crate::{POLL, TIMEOUT};

pub const NAME: &str = "allot";

/// Whether what listens at `address` is the `mongod` of `directory`, and not one that won a race for the port.
pub async fn serves(address: SocketAddr, directory: &Path) -> bool {
    let path = async {
        // The driver waits half a second between attempts, so it is asked only once the port is open.
        TcpStream::connect(address).await.ok()?;
        let options = admin(address).ok()?.run_command(doc! { "getCmdLineOpts": 1 }).await.ok()?;
        let storage = options.get_document("parsed").ok()?.get_document("storage").ok()?;
        storage.get_str("dbPath").ok().map(str::to_owned)
    };
    path.await.is_some_and(|path| Path::new(&path) == directory)
}

/// Makes `members` the whole set, whatever it was before, and waits until it has a primary.
pub async fn form(members: &[SocketAddr]) -> Result<()> {
    let admin = admin(*members.first().context("a replica set needs a member")?)?;
    let deadline = Instant::now() + TIMEOUT;
    loop {
        // A member that is still loading its stored configuration refuses a new one.
        match advance(&admin, members).await {
            Ok(()) => return expire_images(members).await,
            Err(error) if Instant::now() > deadline => {
                return Err(error.context("the replica set did not form"));
            }
            Err(_) => tokio::time::sleep(POLL).await,
        }
    }
}

/// Without this, what a removed item held stays readable in its pre-image until the oplog turns over.
async fn expire_images(members: &[SocketAddr]) -> Result<()> {
    let hello = admin(members[0])?.run_command(doc! { "hello": 1 }).await?;
    let expiry = doc! { "changeStreamOptions": { "preAndPostImages": { "expireAfterSeconds": 600 } } };
    admin(hello.get_str("primary")?.parse()?)?.run_command(doc! { "setClusterParameter": expiry }).await?;
    Ok(())
}

/// Takes the next step towards a set with a primary, and fails unless there is one.
async fn advance(admin: &Database, members: &[SocketAddr]) -> Result<()> {
    let hello = admin.run_command(doc! { "hello": 1 }).await?;
    let follows_primary = hello.get_bool("secondary")? && hello.get("primary") != hello.get("me");
    if hello.get_bool("isWritablePrimary")? || (follows_primary && hello.contains_key("primary")) {
        return Ok(());
    }
    if !hello.contains_key("me") {
        let members: Vec<Document> = members
            .iter()
            .zip(0..)
            .map(|(address, id)| doc! { "_id": id, "host": address.to_string() })
            .collect();
        // Loopback has no slow links to allow for, so a lost primary can be replaced soon.
        let settings = doc! { "electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500 };
        let config = doc! { "_id": NAME, "version": 1, "members": members, "settings": settings };
        // A configuration stored by an earlier run names that run's port.
        let stored = admin.run_command(doc! { "replSetGetConfig": 1 }).await.is_ok();
        let command = if stored {
            doc! { "replSetReconfig": config, "force": true }
        } else {
            doc! { "replSetInitiate": config }
        };
        admin.run_command(command).await?;
    }
    bail!("it elected no primary")
}

pub fn admin(address: SocketAddr) -> Result<Database> {
    let options = ClientOptions::builder()
        .hosts(vec![ServerAddress::from(address)])
        .direct_connection(true)
        .server_selection_timeout(Duration::from_secs(2))
        .build();
    Ok(Client::with_options(options)?.database("admin"))
}
