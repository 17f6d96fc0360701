//! Bounds how many imports run at once.

use std::sync::Arc;

use allot_store::{Result, error};
use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Limits the imports that run at once. A site's permit covers the upload too, so a slow sender delays no other site.
pub struct Queues {
    of_sites: Cache<String, Arc<Semaphore>>,
    pub(super) of_server: Semaphore,
    files: Arc<Semaphore>,
}

impl Queues {
    const SITE_IMPORTS: usize = 2;
    const SERVER_IMPORTS: usize = 8;
    /// Files in the temporary directory, whether they are arriving, waiting or being read.
    const SERVER_FILES: usize = 16;

    pub fn new() -> Self {
        Self {
            of_sites: Cache::new(10_000),
            of_server: Semaphore::new(Self::SERVER_IMPORTS),
            files: Arc::new(Semaphore::new(Self::SERVER_FILES)),
        }
    }

    pub(super) fn file_permit(&self) -> Result<OwnedSemaphorePermit> {
        let full = |_| error!(Unavailable, "The server is busy with other imports. Try again shortly.");
        self.files.clone().try_acquire_owned().map_err(full)
    }

    pub(super) fn of_site(&self, site: &str) -> Arc<Semaphore> {
        self.of_sites.get_with_by_ref(site, || Arc::new(Semaphore::new(Self::SITE_IMPORTS)))
    }
}
