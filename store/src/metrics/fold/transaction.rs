//! One fold: events leave the inbox and enter their splits together, or not at all.

use std::collections::{BTreeMap, HashMap};

use bson::{RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::ClientSession;
use mongodb::options::{ReadConcern, WriteConcern};

use super::{backlog::Load, writer::SplitWriter};
use crate::metrics::inbox::{self, ParcelKey};
use crate::metrics::layout::{Addition, Capacity, MetricPrefix, MonthKey, Sheet, Split, Unfolded};
use crate::mongo::{DataKind, SiteStorage};
use crate::{Result, task};

const MOST_PARCELS: usize = 20_000;
/// MongoDB ends a reply before it passes 16 MB, and a parcel is under 8. A smaller reply was not cut short.
const WHOLE_REPLY_BYTES: usize = 7 << 20;

/// Metrics that share an inbox and a collection of splits.
pub struct Fold<'a> {
    pub storage: &'a SiteStorage,
    pub metrics: &'a [MetricPrefix],
    /// In the units of [`Unfolded::take`].
    pub budget: usize,
    /// The bytes of stored splits that it may rewrite. MongoDB must hold them all in its cache.
    pub max_bytes: usize,
    pub capacity: Capacity,
}

pub struct Folded {
    pub loads: HashMap<MetricPrefix, Load>,
    /// Whether that was every event acknowledged before the fold began.
    pub all: bool,
}

impl Fold<'_> {
    /// Safe to run again after any failure, even one that leaves the outcome unknown.
    /// `None` if another server is folding the same events.
    pub async fn run(&self) -> Result<Option<Folded>> {
        let mut session = self.storage[DataKind::Inbox].client().start_session().await?;
        session
            .start_transaction()
            .read_concern(ReadConcern::snapshot())
            .write_concern(WriteConcern::majority())
            .await?;
        let outcome = self.within(&mut session).await;
        match outcome {
            Ok(Some(_)) => session.commit_transaction().await?,
            _ => session.abort_transaction().await?,
        }
        outcome
    }

    async fn within(&self, session: &mut ClientSession) -> Result<Option<Folded>> {
        // The inbox comes first: of two servers that fold one metric, the later fails before it does the work.
        let (events, mut folded) = match self.claim(session).await {
            Err(error) if error.transient => return Ok(None),
            claimed => claimed?,
        };
        let ((heads, others), events) = task::spawn_blocking(|| (additions(&events), events)).await?;
        let mut writer = SplitWriter::new(&self.storage[DataKind::Splits], session, self.capacity);
        writer.add(heads, usize::MAX).await?;
        let unreached = writer.add(others, self.max_bytes).await?;
        writer.flush().await?;
        if !unreached.is_empty() {
            let remainder = task::spawn_blocking(move || remainder(&events, unreached)).await??;
            self.storage[DataKind::Inbox].insert_many(remainder).session(session).await?;
            folded.all = false;
        }
        Ok(Some(folded))
    }

    /// Takes as many events out of the inbox as the budget allows.
    async fn claim(&self, session: &mut ClientSession) -> Result<(BTreeMap<MetricPrefix, Unfolded>, Folded)> {
        let query =
            self.storage[DataKind::Inbox].find(inbox::pending(self.metrics)).hint(inbox::pending_index());
        // A negative limit asks for one reply, and leaves no cursor open.
        let query = query.limit(-(MOST_PARCELS as i64)).batch_size(MOST_PARCELS as u32);
        let mut cursor = query.session(&mut *session).await?;
        let (mut events, mut loads) = (BTreeMap::<_, Unfolded>::new(), HashMap::<_, Load>::new());
        let (mut budget, mut bytes, mut ids, mut divided) = (self.budget, 0, Vec::new(), None);
        let mut is_finishing = false;
        while budget > 0 && cursor.advance(session).await? {
            let (document, id) = (cursor.current(), cursor.current().get_str("_id")?.to_owned());
            // A remainder is folded without new events, which could again use up the fold before its splits are
            // reached.
            if is_finishing && !inbox::is_remainder(&id) {
                budget = 0;
                break;
            }
            is_finishing = inbox::is_remainder(&id);
            let (metric, parcel) = (inbox::metric(&id)?, inbox::parcel(document)?);
            bytes += document.as_bytes().len();
            let mut load = Load::of(&parcel);
            match events.entry(metric.clone()).or_default().take(parcel, &mut budget) {
                None => ids.push(id),
                Some(rest) => {
                    load -= Load::of(&rest);
                    divided = Some((id, rest));
                }
            }
            if !is_finishing {
                *loads.entry(metric).or_default() += load;
            }
        }
        let all = budget > 0 && ids.len() < MOST_PARCELS && bytes < WHOLE_REPLY_BYTES;
        let (keyed, unkeyed): (Vec<_>, Vec<_>) = ids.into_iter().partition(|id| inbox::is_keyed(id));
        if !unkeyed.is_empty() {
            self.storage[DataKind::Inbox]
                .delete_many(doc! { "_id": { "$in": unkeyed } })
                .session(&mut *session)
                .await?;
        }
        if !keyed.is_empty() {
            self.storage[DataKind::Inbox]
                .update_many(doc! { "_id": { "$in": keyed } }, inbox::emptied())
                .session(&mut *session)
                .await?;
        }
        if let Some((id, rest)) = divided {
            self.storage[DataKind::Inbox]
                .update_one(doc! { "_id": id }, inbox::reduced_to(&rest)?)
                .session(session)
                .await?;
        }
        Ok((events, Folded { loads, all }))
    }
}

pub type Additions = Vec<(MonthKey, Split, Addition)>;

/// What the months' heads gain, and what all other splits do.
fn additions(events: &BTreeMap<MetricPrefix, Unfolded>) -> (Additions, Additions) {
    let (mut heads, mut others) = (Additions::new(), Additions::new());
    for (metric, events) in events {
        for month in events.months() {
            let key = |sheet| MonthKey { metric: metric.clone(), sheet, month };
            // A remainder adds nothing to the head, whose version must rise all the same.
            let head = events.additions(Sheet::TOTALS, month).into_values().next().unwrap_or_default();
            heads.push((key(Sheet::TOTALS), Split::TOTALS, head));
            for sheet in events.sheets(month).unique().filter(|sheet| *sheet != Sheet::TOTALS) {
                others.extend(
                    events.additions(sheet, month).into_iter().map(|(split, new)| (key(sheet), split, new)),
                );
            }
        }
    }
    (heads, others)
}

/// The inbox documents for what the fold had no room to add.
fn remainder(
    events: &BTreeMap<MetricPrefix, Unfolded>,
    unreached: Vec<(MonthKey, Split)>,
) -> Result<Vec<RawDocumentBuf>> {
    let mut documents = Vec::new();
    for (MonthKey { metric, sheet, month }, splits) in unreached.into_iter().into_group_map() {
        for parcel in events[&metric].remainder(sheet, month, &splits) {
            documents.push(inbox::document(&ParcelKey::Remainder.id(&metric), &parcel)?);
        }
    }
    Ok(documents)
}
