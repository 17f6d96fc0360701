//! Which `mongod` to run.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::install;

const OLDEST_VERSION: u32 = 8;

/// The one that `MONGOD` names, else one on the `PATH` that is new enough, else our own copy.
pub async fn find() -> Result<PathBuf> {
    if let Some(named) = env::var_os("MONGOD").filter(|named| !named.is_empty()).map(PathBuf::from) {
        check(&named).context("MONGOD must name a usable mongod; unset it to have one installed")?;
        return Ok(named);
    }
    if check("mongod".as_ref()).is_ok() {
        return Ok("mongod".into());
    }
    install::cached().await.with_context(|| {
        format!(
            "cannot install MongoDB. Install version {OLDEST_VERSION} or later, and set MONGOD to its mongod"
        )
    })
}

fn check(program: &Path) -> Result<()> {
    let name = program.display();
    let output =
        Command::new(program).arg("--version").output().with_context(|| format!("cannot run {name}"))?;
    let version = major_version(&String::from_utf8_lossy(&output.stdout))
        .with_context(|| format!("{name} does not report a MongoDB version"))?;
    ensure!(
        version >= OLDEST_VERSION,
        "{name} is MongoDB {version}, and Allot needs {OLDEST_VERSION} or later"
    );
    Ok(())
}

fn major_version(report: &str) -> Option<u32> {
    report.split_once("db version v")?.1.split('.').next()?.parse().ok()
}
