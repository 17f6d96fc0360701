//! A data directory with one user at a time.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{POLL, TIMEOUT};

/// Ours until it is dropped or this process ends: the operating system then lifts the lock.
pub struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    pub async fn claim(path: &Path) -> Result<Self> {
        let unusable = || format!("cannot keep data in {}", path.display());
        fs::create_dir_all(path).with_context(unusable)?;
        let lock = File::create(path.join("allot.lock")).with_context(unusable)?;
        if !try_lock(&lock)? {
            bail!(
                "{} is in use by another running Allot. Stop that one, or use another directory.",
                path.display()
            );
        }
        let directory = Self { path: path.canonicalize()?, _lock: lock };
        directory.end_orphan().await?;
        Ok(directory)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("mongod.log")
    }

    /// A `mongod` locks the file that holds its process id, so while the lock is held the id is not stale.
    async fn end_orphan(&self) -> Result<()> {
        let path = self.path.join("mongod.lock");
        let Ok(lock) = File::open(&path) else { return Ok(()) };
        let deadline = Instant::now() + TIMEOUT;
        while !try_lock(&lock)? {
            ensure!(Instant::now() < deadline, "a mongod that cannot be stopped holds {}", path.display());
            if let Some(orphan) = fs::read_to_string(&path)?.trim().parse().ok().and_then(Pid::from_raw) {
                // It may have gone since we looked.
                let _ = kill_process(orphan, Signal::TERM);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}

fn try_lock(file: &File) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
