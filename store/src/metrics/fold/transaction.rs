//! One fold: events leave the inbox and enter their splits together, or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};

use bson::{RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::ClientSession;

use super::{backlog::Load, postponed, writer::SplitWriter};
use crate::metrics::inbox::{self, Kinds, MAX_REPLY, ParcelKey};
use crate::metrics::layout::{Addition, Capacity, MetricPrefix, MonthKey, Sheet, Split, Unfolded};
use crate::mongo::PhysicalCollection;
use crate::{Result, task};

/// Metrics that share an inbox and a collection of splits.
pub struct Fold<'a> {
    pub inbox: &'a PhysicalCollection,
    pub splits: &'a PhysicalCollection,
    pub metrics: &'a [MetricPrefix],
    /// In the units of [`Unfolded::take`].
    pub budget: usize,
    /// The bytes of stored splits that it may rewrite. MongoDB must hold them all in its cache.
    pub max_bytes: usize,
    pub capacities: HashMap<MetricPrefix, Capacity>,
}

pub struct Folded {
    pub loads: HashMap<MetricPrefix, Load>,
    /// Whether that was every event acknowledged before the fold began.
    pub all: bool,
    /// The metrics whose events went back into the inbox, to wait for more of their months.
    pub postponing: HashSet<MetricPrefix>,
}

impl Fold<'_> {
    /// Safe to run again after any failure, even one that leaves the outcome unknown.
    /// `None` if another server is folding the same events.
    pub async fn run(&self) -> Result<Option<Folded>> {
        let mut session = inbox::begin(self.inbox).await?;
        let outcome = self.within(&mut session).await;
        inbox::end(session, outcome).await
    }

    async fn within(&self, session: &mut ClientSession) -> Result<Option<Folded>> {
        // The inbox comes first: of two servers that fold one metric, the later fails before it does the work.
        let (events, mut folded) = match self.claim(session).await {
            Err(error) if error.transient => return Ok(None),
            claimed => claimed?,
        };
        let ((heads, others), events) = task::spawn_blocking(|| (additions(&events), events)).await?;
        let mut writer = SplitWriter::new(self.splits, session, &self.capacities);
        writer.add(heads, usize::MAX).await?;
        let unreached = writer.add(others, self.max_bytes).await?;
        writer.flush().await?;
        if !unreached.is_empty() {
            let remainder = task::spawn_blocking(move || remainder(&events, unreached)).await??;
            self.inbox.insert_many(remainder).session(session).await?;
            folded.all = false;
        }
        Ok(Some(folded))
    }

    /// Takes as many events out of the inbox as the budget allows.
    async fn claim(&self, session: &mut ClientSession) -> Result<(BTreeMap<MetricPrefix, Unfolded>, Folded)> {
        let mut cursor = inbox::first_reply(self.inbox, self.metrics, Kinds::NEW, MAX_REPLY, session).await?;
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
            let (metric, parcel) = (inbox::metric(&id)?, inbox::unpack(document)?);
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
        let all = budget > 0 && inbox::is_whole_reply(ids.len(), MAX_REPLY, bytes);
        let (keyed, unkeyed): (Vec<_>, Vec<_>) = ids.into_iter().partition(|id| inbox::is_keyed(id));
        if !unkeyed.is_empty() {
            self.inbox.delete_many(doc! { "_id": { "$in": unkeyed } }).session(&mut *session).await?;
        }
        if !keyed.is_empty() {
            self.inbox
                .update_many(doc! { "_id": { "$in": keyed } }, inbox::emptied())
                .session(&mut *session)
                .await?;
        }
        if let Some((id, rest)) = divided {
            self.inbox
                .update_one(doc! { "_id": id }, inbox::reduced_to(&rest)?)
                .session(&mut *session)
                .await?;
        }
        let mut folded = Folded { loads, all, postponing: HashSet::new() };
        if is_finishing {
            // Postponed events may wait behind the remainder.
            folded.all = false;
        } else {
            self.sort_by_month(&mut events, &mut folded, budget, session).await?;
        }
        Ok((events, folded))
    }

    /// Puts scattered events back, and takes the postponed ones whose turn has come.
    async fn sort_by_month(
        &self,
        events: &mut BTreeMap<MetricPrefix, Unfolded>,
        folded: &mut Folded,
        mut budget: usize,
        session: &mut ClientSession,
    ) -> Result<()> {
        let mut documents = Vec::new();
        for (metric, events) in events.iter_mut().filter(|(_, events)| postponed::is_scattered(events)) {
            for (month, parcel) in events.drain() {
                let document = inbox::document(&ParcelKey::Postponed(month).id(metric), &parcel)?;
                documents.push(inbox::with_weight(document, parcel.weight()));
            }
            folded.postponing.insert(metric.clone());
            budget = self.budget;
        }
        if !documents.is_empty() {
            self.inbox.insert_many(documents).session(&mut *session).await?;
        }
        let (waiting, mut ids) =
            (inbox::weights(self.inbox, self.metrics, Kinds::POSTPONED, session).await?, Vec::new());
        for (metric, parcels) in &waiting {
            let is_postponing = folded.postponing.contains(metric);
            let chosen = postponed::choose(parcels, is_postponing, &mut budget);
            folded.all &= is_postponing || chosen.len() == parcels.len();
            ids.extend(chosen);
        }
        for document in inbox::read(self.inbox, &ids, session).await? {
            events
                .entry(inbox::metric(document.get_str("_id")?)?)
                .or_default()
                .push(inbox::unpack(&document)?);
        }
        if !ids.is_empty() {
            self.inbox.delete_many(doc! { "_id": { "$in": ids } }).session(session).await?;
        }
        Ok(())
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
