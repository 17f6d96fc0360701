//! Quotas on items and bytes. A server measures a site every few seconds, and adds its own writes in between.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    Result, Site, Store, Visit, refuse,
    sites::{Growth, Usage},
};

/// A measurement this old is renewed in the background.
const STALE: Duration = Duration::from_secs(4);
/// A write waits for a new one once it is this old, unless that is already under way: it may take long.
const EXPIRED: Duration = Duration::from_secs(9);
/// A refusal rests on a measurement no older than this.
const FRESH: Duration = Duration::from_secs(1);

const SPARE_SHARE: f64 = 0.9;

#[derive(Default)]
pub(super) struct Estimate {
    reading: Mutex<Option<Reading>>,
    measuring: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy)]
struct Reading {
    usage: Usage,
    /// When its scan ended.
    taken: Instant,
    /// It includes writes that were admitted, and may yet have failed.
    is_guess: bool,
}

impl Visit {
    /// Refuses a write that would take the site past a quota. Removals need not ask.
    pub(crate) async fn require_room(&self, more: Usage) -> Result<()> {
        self.store().require_room(self.site(), more).await
    }

    /// For what the site's admins cannot remove, and which so must leave them some room.
    pub(crate) async fn require_spare_room(&self, bytes: u64) -> Result<()> {
        self.store().require_room_within(self.site(), Usage { items: 0, bytes }, SPARE_SHARE).await
    }
}

impl Store {
    /// Refuses writes whose result would take the site past a quota.
    pub(crate) async fn require_room_for(self: &Arc<Self>, site: &Arc<Site>, growth: Growth) -> Result<()> {
        match growth.net() {
            Some(more) => self.require_room(site, more).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn require_room(self: &Arc<Self>, site: &Arc<Site>, more: Usage) -> Result<()> {
        self.require_room_within(site, more, 1.0).await
    }

    async fn require_room_within(self: &Arc<Self>, site: &Arc<Site>, more: Usage, share: f64) -> Result<()> {
        let (limits, defaults) = (site.limits, &self.fairness.settings);
        let most_items = limits.items.or(defaults.max_site_items).filter(|_| more.items > 0);
        let most_bytes = limits.bytes.or(defaults.max_site_bytes);
        if most_items.is_none() && most_bytes.is_none() {
            return Ok(());
        }
        let check = |used: Usage| -> Result<()> {
            for (most, total, unit) in [
                (most_items, used.items + more.items, "items"),
                (
                    most_bytes,
                    used.bytes + more.bytes,
                    "bytes, counting metrics and a day's answers to keyed mutations",
                ),
            ] {
                if let Some(most) = most.filter(|most| total as f64 > *most as f64 * share) {
                    refuse!(
                        QuotaExceeded,
                        "The site may store {most} {unit}. Remove items, or ask for a larger quota."
                    );
                }
            }
            Ok(())
        };
        let estimate = &self.meter(site).usage;
        let known = *estimate.reading.lock();
        let is_measuring = estimate.measuring.try_lock().is_err();
        let is_enough = |known: &Reading| match check(known.usage) {
            Ok(()) => is_measuring || known.taken.elapsed() < EXPIRED,
            Err(_) => known.taken.elapsed() < FRESH && !known.is_guess,
        };
        match known.filter(is_enough) {
            Some(known) if known.taken.elapsed() < STALE || is_measuring => {}
            enough => {
                let measured =
                    tokio::spawn(measure(self.clone(), site.clone(), known.map(|known| known.taken)));
                if enough.is_none() {
                    measured.await??;
                }
            }
        }
        if let Some(reading) = &mut *estimate.reading.lock() {
            check(reading.usage)?;
            reading.usage = reading.usage + more;
            reading.is_guess = true;
        }
        Ok(())
    }
}

/// Replaces the reading that was taken at `outdated`, unless another request just has.
async fn measure(store: Arc<Store>, site: Arc<Site>, outdated: Option<Instant>) -> Result<()> {
    let Estimate { reading, measuring } = &store.meter(&site).usage;
    let _alone = measuring.lock().await;
    if reading.lock().map(|reading| reading.taken) == outdated {
        let usage = store.usage(&site).await?;
        *reading.lock() = Some(Reading { usage, taken: Instant::now(), is_guess: false });
    }
    Ok(())
}
