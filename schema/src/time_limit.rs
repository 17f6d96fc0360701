//! A request's time limit. It stands still while MongoDB elects a primary.

use std::{pin::pin, sync::Arc, time::Duration};

use allot_model::refuse;
use allot_store::Result;
use allot_store::mongo::ELECTION_WAIT;
use allot_store::site::{Site, SiteHandle, Store};
use tokio::time::{Instant, timeout};

/// How often a slow request looks whether an election is under way.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct TimeLimit<'a> {
    store: &'a Store,
    site: Option<Arc<Site>>,
    left: Duration,
    election_left: Duration,
}

impl<'a> TimeLimit<'a> {
    pub fn new(store: &'a Store, handle: Option<&SiteHandle>) -> Self {
        let site = handle.map(|handle| handle.site().clone());
        Self { store, site, left: store.limits.request_time(), election_left: ELECTION_WAIT }
    }

    /// Takes the time that `work` needs from what is left.
    pub async fn time<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        while !self.left.is_zero() {
            let started = Instant::now();
            let outcome = timeout(self.left.min(CHECK_INTERVAL), &mut work).await;
            let is_electing = outcome.is_err() && self.awaits_election() && !self.election_left.is_zero();
            let account = if is_electing { &mut self.election_left } else { &mut self.left };
            *account = account.saturating_sub(started.elapsed());
            if let Ok(outcome) = outcome {
                return outcome;
            }
        }
        if self.election_left.is_zero() || self.site_down_for().is_some() {
            refuse!(Unavailable, "The site's storage has been out of reach for too long. Try again shortly.");
        }
        refuse!(
            Timeout,
            "The request ran past its time limit of {} ms. Narrow it, or index the fields that it uses.",
            self.store.limits.max_request_ms
        )
    }

    /// A cluster that stays down gets no more grace, or its sites' requests would fill the server.
    fn awaits_election(&self) -> bool {
        !self.store.has_lease() || self.site_down_for().is_some_and(|down| down < ELECTION_WAIT)
    }

    fn site_down_for(&self) -> Option<Duration> {
        self.site.as_ref()?.down_for()
    }
}
