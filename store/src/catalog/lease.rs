//! This server's right to trust its cache.
//!
//! A heartbeat that has come back through the catalog's change stream proves that every earlier change has
//! been seen. Publishers wait for a server until [`LEASE`] after its last heartbeat was written, so the
//! server may rely on being waited for until that long after it sent it.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::{Error, Result};

pub(crate) const LEASE: Duration = Duration::from_secs(2);

/// Identifies a period in which the lease was held without a gap. In it, every change to a site waited for this server.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Epoch(u64);

#[derive(Default)]
pub(crate) struct Lease(watch::Sender<Option<Term>>);

#[derive(Clone, Copy)]
struct Term {
    epoch: Epoch,
    until: Instant,
}

impl Term {
    fn held(self) -> Option<Epoch> {
        (Instant::now() < self.until).then_some(self.epoch)
    }
}

impl Lease {
    pub fn held(&self) -> Option<Epoch> {
        self.0.borrow().and_then(Term::held)
    }

    /// How long the lease has been gone: zero while it is held, and none if it never was.
    pub fn lapsed_for(&self) -> Option<Duration> {
        self.0.borrow().map(|term| term.until.elapsed())
    }

    pub async fn wait(&self, max_wait: Duration) -> Result<Epoch> {
        if let Some(epoch) = self.held() {
            return Ok(epoch);
        }
        let mut terms = self.0.subscribe();
        let regained = terms.wait_for(|term| term.and_then(Term::held).is_some());
        let term = tokio::time::timeout(max_wait, regained).await.ok().and_then(|term| *term.ok()?);
        term.map(|term| term.epoch).ok_or_else(Error::unavailable)
    }

    pub(super) fn renew(&self, heartbeat_sent: Instant) {
        self.0.send_modify(|term| {
            let epoch = term.map_or(Epoch(0), |term| term.held().unwrap_or(Epoch(term.epoch.0 + 1)));
            *term = Some(Term { epoch, until: heartbeat_sent + LEASE });
        });
    }

    pub(super) fn give_up(&self) {
        self.0
            .send_modify(|term| term.iter_mut().for_each(|term| term.until = term.until.min(Instant::now())));
    }
}
