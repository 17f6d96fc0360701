//! A request's time limit. It stands still while MongoDB elects a primary, and while others' writes delay the request.

use std::{pin::pin, sync::Arc, time::Duration};

use allot_model::refuse;
use allot_store::Result;
use allot_store::admission::Account;
use allot_store::mongo::ELECTION_WAIT;
use allot_store::site::{Site, SiteHandle, Store};
use tokio::time::{Instant, timeout};

use crate::operation::Selected;

/// How often a slow request looks whether an election is under way.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub struct TimeLimit<'a> {
    store: &'a Store,
    site: Option<Arc<Site>>,
    account: Option<Account>,
    left: Duration,
    /// How much longer it may stand still.
    grace_left: Duration,
    advice: &'static str,
}

impl<'a> TimeLimit<'a> {
    pub fn new(store: &'a Store, handle: Option<&SiteHandle>) -> Self {
        let (site, account) = handle.map(|handle| (handle.site().clone(), handle.account().clone())).unzip();
        let advice = "Narrow it, or index the fields that it uses.";
        Self { store, site, account, left: store.limits.request_time(), grace_left: ELECTION_WAIT, advice }
    }

    /// With the advice that suits a root field.
    pub fn of(self, root: &Selected) -> Self {
        if root.name() == "metric" {
            Self { advice: "Ask for fewer days or breakdowns.", ..self }
        } else {
            self
        }
    }

    /// Takes the time that `work` needs from what is left.
    pub async fn time<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        while !self.left.is_zero() {
            let started = Instant::now();
            let outcome = timeout(self.left.min(CHECK_INTERVAL), &mut work).await;
            let stands_still = outcome.is_err()
                && (self.awaits_election() || self.is_delayed())
                && !self.grace_left.is_zero();
            let left = if stands_still { &mut self.grace_left } else { &mut self.left };
            *left = left.saturating_sub(started.elapsed());
            if let Ok(outcome) = outcome {
                return outcome;
            }
        }
        if self.is_delayed() && self.site_down_for().is_none() {
            refuse!(
                Unavailable,
                "The request waited too long for earlier writes to the same data. Try again shortly."
            );
        }
        if self.grace_left.is_zero() || self.site_down_for().is_some() {
            refuse!(Unavailable, "The site's storage has been out of reach for too long. Try again shortly.");
        }
        refuse!(
            Timeout,
            "The request ran past its time limit of {} ms. {}",
            self.store.limits.max_request_ms,
            self.advice
        )
    }

    fn is_delayed(&self) -> bool {
        self.account.as_ref().is_some_and(Account::is_delayed)
    }

    /// A cluster that stays down gets no more grace, or its sites' requests would fill the server.
    fn awaits_election(&self) -> bool {
        !self.store.has_lease() || self.site_down_for().is_some_and(|down| down < ELECTION_WAIT)
    }

    fn site_down_for(&self) -> Option<Duration> {
        self.site.as_ref()?.down_for()
    }
}
