//! The rates of clients and sites.
//!
//! Each thing taken is a debt of time, which passing time pays off. A whole period's worth may be owed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use allot_model::{Role, refuse};
use foldhash::HashMap;
use parking_lot::Mutex;
use strum::{EnumCount, IntoStaticStr, VariantArray};

use super::Account;
use crate::{Error, Result, catalog::SiteLimits};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, EnumCount, Eq, Hash, IntoStaticStr, PartialEq, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Rate {
    ClientWrites,
    ClientEvents,
    VisitorWrites,
    SiteRequests,
}

/// What one request has taken of each rate.
pub(super) type Counted = [usize; Rate::COUNT];

/// A rate, its limit, and whose it is. With a new limit, the count starts afresh.
type Key = (Rate, usize, u64);

#[derive(Default)]
pub struct Rates {
    /// When each debt will be paid off.
    debts: Mutex<HashMap<Key, Instant>>,
    refusals: [AtomicU64; Rate::COUNT],
}

impl Rates {
    pub fn refusals(&self, rate: Rate) -> u64 {
        self.refusals[rate as usize].load(Relaxed)
    }

    /// Changes a debt, and returns what it then is.
    fn change(&self, key: Key, change: impl FnOnce(Duration) -> Duration) -> Duration {
        let (mut debts, now) = (self.debts.lock(), Instant::now());
        if debts.len() == debts.capacity() {
            debts.retain(|_, paid| *paid > now);
            let left = debts.len();
            debts.reserve(left);
        }
        let paid = debts.entry(key).or_insert(now);
        *paid = now + change(*paid - now);
        *paid - now
    }

    /// Adds to a debt, unless it would pass `most`. The error says how long to wait.
    fn take(&self, key: Key, cost: Duration, most: Duration) -> Result<(), Duration> {
        let mut wait = Duration::ZERO;
        self.change(key, |debt| {
            wait = (debt + cost).saturating_sub(most);
            if wait.is_zero() { debt + cost } else { debt }
        });
        if wait.is_zero() {
            return Ok(());
        }
        self.refusals[key.0 as usize].fetch_add(1, Relaxed);
        Err(wait)
    }
}

fn cost(count: usize, limit: usize, period: Duration) -> Duration {
    Duration::from_nanos_u128(period.as_nanos() * count as u128 / limit.max(1) as u128)
}

impl Account {
    /// Counts a request against its site's rate. A role or a client that has asked little may go up to a quarter
    /// further into the site's debt, so one that floods the site is refused first.
    pub(crate) fn count_request(&self, limits: SiteLimits) -> Result<()> {
        let (admission, client) = (&self.0.admission, self.0.client);
        let Some(limit) = limits.requests_per_second.or(admission.settings.site_requests_per_second) else {
            return Ok(());
        };
        let (key, cost) =
            (|level| (Rate::SiteRequests, limit as usize, level), cost(1, limit as usize, SECOND));
        let unused = [client.role, client.own]
            .map(|level| SECOND - admission.rates.change(key(level), |debt| (debt + cost).min(SECOND)));
        admission.rates.take(key(client.site), cost, SECOND + (unused[0] + unused[1]) / 8).map_err(|wait| {
            Error::rate_limited(format!("The site is past its limit of {limit} requests a second."), wait)
        })
    }

    /// Counts items that are about to be written, valid or not: against the client, and then against the site.
    pub(crate) fn count_writes(&self, role: Role, limits: SiteLimits, items: usize) -> Result<()> {
        let (settings, client) = (&self.0.admission.settings, self.0.client);
        let own = |limit, rule| self.count((Rate::ClientWrites, limit, client.own), items, rule);
        match role {
            Role::Admin => Ok(()),
            Role::Member => own(settings.member_writes_per_minute, ["A member may write", "items"]),
            Role::Visitor => {
                own(settings.client_writes_per_minute, ["A visitor may write", "items"])?;
                let of_site =
                    self.count(self.visitor_writes(limits), items, ["Visitors together may write", "items"]);
                // Otherwise the visitor could not come back when the site's refusal says.
                of_site.inspect_err(|_| {
                    self.refund((Rate::ClientWrites, settings.client_writes_per_minute, client.own), items)
                })
            }
        }
    }

    /// Gives the site back what was counted since the last call, apart from the items that were `written`.
    pub(crate) fn refund_writes(&self, limits: SiteLimits, written: usize) {
        let counted = std::mem::take(&mut self.0.counted.lock()[Rate::VisitorWrites as usize]);
        if counted > written {
            self.refund(self.visitor_writes(limits), counted - written);
        }
    }

    fn refund(&self, key @ (_, limit, _): Key, count: usize) {
        self.0.admission.rates.change(key, |debt| debt.saturating_sub(cost(count, limit, MINUTE)));
    }

    pub(crate) fn count_events(&self, events: usize) -> Result<()> {
        let key = (Rate::ClientEvents, self.0.admission.settings.client_events_per_minute, self.0.client.own);
        self.count(key, events, ["A client may send", "events (a long one counts as several)"])
    }

    fn visitor_writes(&self, limits: SiteLimits) -> Key {
        let limit =
            limits.visitor_writes_per_minute.unwrap_or(self.0.admission.settings.visitor_writes_per_minute);
        (Rate::VisitorWrites, limit as usize, self.0.client.site)
    }

    fn count(&self, key @ (rate, limit, _): Key, count: usize, [who, what]: [&str; 2]) -> Result<()> {
        let counted = &mut self.0.counted.lock()[rate as usize];
        let rule = format_args!("{who} {limit} {what} a minute to this site");
        if *counted + count > limit {
            refuse!(LimitExceeded, "{rule}, and this request alone has more. Send fewer at a time.");
        }
        let taken = self.0.admission.rates.take(key, cost(count, limit, MINUTE), MINUTE);
        taken.map(|()| *counted += count).map_err(|wait| Error::rate_limited(format!("{rule}."), wait))
    }
}
