//! Quotas on items and bytes. A server measures a site every few seconds, and adds its own writes in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use allot_model::refuse;
use parking_lot::Mutex;

use super::Settings;
use crate::catalog::SiteRecord;
use crate::mongo::{SiteStorage, Usage};
use crate::{Result, task};

/// A measurement this old is renewed in the background.
const STALE: Duration = Duration::from_secs(4);
/// A write waits for a new measurement once the last is this old, unless one is under way, which may take long.
const EXPIRED: Duration = Duration::from_secs(9);
/// A write is refused only on a measurement that is no older than this.
const FRESH: Duration = Duration::from_secs(1);

const ITEMS: [&str; 2] = ["items", "Remove items"];
const BYTES: [&str; 2] = [
    "bytes, counting history, webhooks' messages, metrics, a week's event ids and a day's answers to keyed mutations",
    "Remove items, which frees their bytes once their history expires",
];

pub(crate) struct StorageQuota {
    /// The server's, for a site with no quotas of its own.
    default_items: Option<i64>,
    default_bytes: Option<i64>,
    reading: Mutex<Option<Reading>>,
    measuring: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy)]
struct Reading {
    usage: Usage,
    /// When its scan ended.
    taken: Instant,
    /// Whether writes have been added to the measurement. They may have failed since.
    is_guess: bool,
}

impl StorageQuota {
    pub(super) fn new(settings: &Settings) -> Self {
        let (default_items, default_bytes) = (settings.max_site_items, settings.max_site_bytes);
        Self { default_items, default_bytes, reading: Mutex::default(), measuring: Default::default() }
    }

    /// Refuses `more` if the site would then use over `share` of a quota, and otherwise counts it. Only bytes may pass theirs.
    pub async fn take(
        self: &Arc<Self>,
        site: &SiteRecord,
        storage: &SiteStorage,
        more: Usage,
        share: f64,
    ) -> Result<()> {
        let most_items = site.limits.items.or(self.default_items).filter(|_| more.items > 0);
        let most_bytes = site.limits.bytes.or(self.default_bytes);
        if most_items.is_none() && most_bytes.is_none() {
            return Ok(());
        }
        let check = |used: Usage| -> Result<()> {
            for (most, total, share, [unit, advice]) in [
                (most_items, used.items + more.items, share.min(1.0), ITEMS),
                (most_bytes, used.bytes + more.bytes, share, BYTES),
            ] {
                if let Some(most) = most.filter(|most| total as f64 > *most as f64 * share) {
                    let kept = if share < 1.0 { ", and the last of that is kept for its admins" } else { "" };
                    refuse!(
                        QuotaExceeded,
                        "The site may store {most} {unit}{kept}. {advice}, or ask for a larger quota."
                    );
                }
            }
            Ok(())
        };

        let known = *self.reading.lock();
        let is_measuring = self.measuring.try_lock().is_err();
        let is_enough = |known: &Reading| match check(known.usage) {
            Ok(()) => is_measuring || known.taken.elapsed() < EXPIRED,
            Err(_) => known.taken.elapsed() < FRESH && !known.is_guess,
        };
        match known.filter(is_enough) {
            Some(known) if known.taken.elapsed() < STALE || is_measuring => {}
            enough => {
                let measured = task::spawn(self.clone().measure(
                    site.clone(),
                    storage.clone(),
                    known.map(|known| known.taken),
                ));
                if enough.is_none() {
                    measured.await??;
                }
            }
        }
        if let Some(reading) = &mut *self.reading.lock() {
            check(reading.usage)?;
            reading.usage = reading.usage + more;
            reading.is_guess = true;
        }
        Ok(())
    }

    /// Measures the site, unless another request has already replaced the reading that was taken at `outdated`.
    async fn measure(
        self: Arc<Self>,
        site: SiteRecord,
        storage: SiteStorage,
        outdated: Option<Instant>,
    ) -> Result<()> {
        let _alone = self.measuring.lock().await;
        if self.reading.lock().map(|reading| reading.taken) == outdated {
            let usage = storage.usage(&site.key, &site.definitions).await?;
            *self.reading.lock() = Some(Reading { usage, taken: Instant::now(), is_guess: false });
        }
        Ok(())
    }
}
