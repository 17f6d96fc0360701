//! Brings what this server has counted into the inbox.

use std::{collections::VecDeque, iter::once, sync::Arc, time::Duration};

use allot_model::{Moment, SegmentSet, SetKey};
use bson::{RawDocumentBuf, rawdoc};
use itertools::Itertools;
use jiff::{Timestamp, tz::TimeZone};
use tokio::sync::Mutex;

use super::{BY_FIGURE, figures, prefix};
use crate::admission::{Activity, Admission};
use crate::catalog::Lineage;
use crate::metrics::inbox::{self, ParcelKey};
use crate::metrics::layout::{Event, Parcel};
use crate::mongo::{DataKind, PhysicalCollection, clock, mongo_code, refused_inserts, refused_write};
use crate::site::Store;
use crate::{Error, Result};

/// A fold costs far more than a parcel, and reads count what waits. So a busy site has one fold for many parcels.
const FOLD_AFTER: Duration = Duration::from_mins(5);
const SITES_PER_BATCH: usize = 1000;

pub(crate) struct ActivityWriter {
    admission: Arc<Admission>,
    inbox: PhysicalCollection,
    unstored: Mutex<VecDeque<Vec<RawDocumentBuf>>>,
}

impl ActivityWriter {
    pub fn new(store: &Store) -> Self {
        let inbox = store.catalog.activity(DataKind::Inbox);
        Self { admission: store.admission.clone(), inbox, unstored: Mutex::default() }
    }

    /// Stores what an earlier call has left, and then what sites have done since. False if some is left for the next.
    pub async fn flush(&self) -> bool {
        let stored = self.try_flush().await;
        stored.inspect_err(|error| tracing::warn!(%error, "could not store sites' activity")).is_ok()
    }

    async fn try_flush(&self) -> Result<()> {
        let mut batches = self.unstored.lock().await;
        self.store(&mut batches).await?;
        let counted = self.admission.meter.take();
        *batches = counted.into_iter().chunks(SITES_PER_BATCH).into_iter().map(batch).try_collect()?;
        self.store(&mut batches).await
    }

    async fn store(&self, batches: &mut VecDeque<Vec<RawDocumentBuf>>) -> Result<()> {
        while let Some(batch) = batches.front() {
            let mut session = inbox::begin(&self.inbox).await?;
            let sent = self.inbox.insert_many(batch).session(&mut session).await;
            let outcome = refused_inserts(sent).and_then(|refused| match refused.first() {
                None => Ok(Some(())),
                Some(receipt) if receipt.code == mongo_code::DUPLICATE_KEY => Ok(None),
                Some(refusal) => Err(refused_write(refusal.code, &refusal.message)),
            });
            inbox::end(session, outcome).await?;
            batches.pop_front();
        }
        Ok(())
    }
}

/// The documents of one transaction. The first is a receipt that outlives their fold, so that a batch which is sent
/// again counts once.
fn batch(entries: impl Iterator<Item = ((Lineage, i64), Activity)>) -> Result<Vec<RawDocumentBuf>> {
    let receipt =
        rawdoc! {"_id": format!("receipt@{}", uuid::Uuid::now_v7().simple()), "folded": clock::date()};
    let parcels = entries.map(|((site, day), activity)| {
        let moment = Moment::of(Timestamp::from_second(day).map_err(Error::internal)?, &TimeZone::UTC)?;
        inbox::packed(
            &ParcelKey::None.id(&prefix(site)),
            clock::date_in(FOLD_AFTER),
            &parcel(moment, activity),
        )
    });
    once(Ok(receipt)).chain(parcels).collect()
}

fn parcel(moment: Moment, mut activity: Activity) -> Parcel {
    let mut events = Vec::new();
    for (name, left) in figures(&mut activity) {
        while *left > 0 {
            let count = u32::try_from(*left).unwrap_or(u32::MAX);
            events.push(Event { moment, count, value: None, user: None, segments: vec![Some(name.into())] });
            *left -= u64::from(count);
        }
    }
    let set = |key, segments| SegmentSet { key, segments, counters: true, users: false };
    Parcel { sets: vec![set(SetKey::EMPTY, Vec::new()), set(BY_FIGURE, vec![0])], events }
}
