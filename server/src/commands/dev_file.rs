//! What `allot dev` leaves in its data directory, so that the commands beside it need no settings.

use std::{fs, io, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub const DEFAULT_DIRECTORY: &str = ".allot";
const NAME: &str = "dev.json";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DevFile {
    pub url: String,
    pub operator_url: String,
    pub jwt_secret: String,
    pub operator_secret: Option<String>,
}

impl DevFile {
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(NAME);
        let file = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        serde_json::from_slice(&file)
            .with_context(|| format!("{} is damaged; remove it and start `allot dev` again", path.display()))
    }

    /// Replaces the file in one step, with one that only its owner can read.
    #[cfg(feature = "dev")]
    pub fn write(&self, directory: &Path) -> Result<()> {
        let file = tempfile::NamedTempFile::new_in(directory)?;
        serde_json::to_writer_pretty(&file, self)?;
        file.persist(directory.join(NAME))?;
        Ok(())
    }
}
