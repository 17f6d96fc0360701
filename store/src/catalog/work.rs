//! What this server is still doing under each version of a site, so that a publisher can wait for it.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Which of a site's older work a change must outlast.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Awaited {
    Everything,
    /// Writes that have passed the gate. Reads, and writes that wait at it, go on.
    Writes,
}

/// The work under one reading of a site's record.
///
/// Work joins a tracker first and checks `outdated` second, while a change does the reverse. So either the
/// change waits for the work, or the work sees the change.
pub(crate) struct Work {
    pub visits: TaskTracker,
    pub writes: TaskTracker,
    pub outdated: CancellationToken,
    site: String,
    register: Arc<Register>,
}

/// Kept apart from the cache, which may evict a site that is still at work.
#[derive(Default)]
pub(crate) struct Register(Mutex<HashMap<String, Vec<Weak<Work>>>>);

impl Register {
    /// Call this before reading the record: a change that overtakes the reading then outdates it.
    pub fn open(self: &Arc<Self>, site: &str) -> Arc<Work> {
        let work = Arc::new(Work {
            visits: TaskTracker::new(),
            writes: TaskTracker::new(),
            outdated: CancellationToken::new(),
            site: site.to_owned(),
            register: self.clone(),
        });
        self.0.lock().entry(site.to_owned()).or_default().push(Arc::downgrade(&work));
        work
    }

    pub fn outdate(&self, site: &str) {
        self.of(site).iter().for_each(|work| work.outdate());
    }

    pub fn outdate_all(&self) {
        let all: Vec<_> = self.0.lock().values().flatten().filter_map(Weak::upgrade).collect();
        all.iter().for_each(|work| work.outdate());
    }

    /// Waits until the work under the site's outdated versions has ended.
    pub async fn drain(&self, site: &str, awaited: Awaited) {
        for work in self.of(site).into_iter().filter(|work| work.outdated.is_cancelled()) {
            if let Awaited::Everything = awaited {
                work.visits.wait().await;
            }
            work.writes.wait().await;
        }
    }

    fn of(&self, site: &str) -> Vec<Arc<Work>> {
        self.0.lock().get(site).into_iter().flatten().filter_map(Weak::upgrade).collect()
    }
}

impl Work {
    fn outdate(&self) {
        self.outdated.cancel();
        self.visits.close();
        self.writes.close();
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let mut sites = self.register.0.lock();
        if let Some(works) = sites.get_mut(&self.site) {
            works.retain(|work| work.strong_count() > 0);
            if works.is_empty() {
                sites.remove(&self.site);
            }
        }
    }
}
