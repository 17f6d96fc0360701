//! Tracks the requests and writes that use each version of a site, so that a change can wait for them to end.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Which work under older versions of a site a change waits for.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WaitFor {
    Everything,
    /// Only writes that have their permit. Reads, and writes that wait for a permit, go on.
    Writes,
}

/// The requests and writes that use one version of a site.
///
/// Work joins a tracker first and checks `outdated` second, while a change does the reverse. So either the
/// change waits for the work, or the work sees the change.
pub(crate) struct InFlight {
    pub handles: TaskTracker,
    pub writes: TaskTracker,
    pub outdated: CancellationToken,
    site: String,
    in_flight: Arc<InFlightRegistry>,
}

/// Finds each site's work in flight. It is separate from the cache, which may evict a site that is still in use.
#[derive(Default)]
pub(crate) struct InFlightRegistry(Mutex<HashMap<String, Vec<Weak<InFlight>>>>);

impl InFlightRegistry {
    /// Call this before reading the site's record, so that a change made during the read marks the result as outdated.
    pub fn open(self: &Arc<Self>, site: &str) -> Arc<InFlight> {
        let work = Arc::new(InFlight {
            handles: TaskTracker::new(),
            writes: TaskTracker::new(),
            outdated: CancellationToken::new(),
            site: site.to_owned(),
            in_flight: self.clone(),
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
    pub async fn drain(&self, site: &str, awaited: WaitFor) {
        for work in self.of(site).into_iter().filter(|work| work.outdated.is_cancelled()) {
            if let WaitFor::Everything = awaited {
                work.handles.wait().await;
            }
            work.writes.wait().await;
        }
    }

    fn of(&self, site: &str) -> Vec<Arc<InFlight>> {
        self.0.lock().get(site).into_iter().flatten().filter_map(Weak::upgrade).collect()
    }
}

impl InFlight {
    fn outdate(&self) {
        self.outdated.cancel();
        self.handles.close();
        self.writes.close();
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut sites = self.in_flight.0.lock();
        if let Some(works) = sites.get_mut(&self.site) {
            works.retain(|work| work.strong_count() > 0);
            if works.is_empty() {
                sites.remove(&self.site);
            }
        }
    }
}
