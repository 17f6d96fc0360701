//! Puts a call's events into the inbox.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use serde_json::Value;

use super::{
    delivery::{Delivery, Recorded},
    fold::Load,
    inbox::{self, Note},
    input::NewEvent,
};
use crate::{Error, Result, Site, Store, Visit, items::Transaction, refuse, sites::Usage};

impl Visit {
    /// Once this returns, each recorded event is durable and seen by the next read.
    pub async fn record_events(&self, inputs: &[Value], batch_id: Option<&str>) -> Result<Recorded> {
        let events = self.read_events(inputs)?;
        let (visit, refusals) = self.with_metrics_of(&events, inputs).await?;
        let (mut deliveries, mut outcome) =
            visit.pack(&visit.site().definitions.metrics, events, batch_id, refusals);
        if deliveries.is_empty() {
            return Ok(outcome);
        }
        visit.wait_for_room(&deliveries).await?;
        let store = visit.store().clone();
        let record = async move |site: Arc<Site>| {
            while !deliveries.is_empty() {
                deliveries = store.deliver(&site, deliveries, &mut outcome).await?;
            }
            outcome.rejected.sort_by_key(|rejection| rejection.index);
            Ok(outcome)
        };
        visit.write(record).await
    }

    /// Whether recording the events would define a metric or a segment. If so, it fails unless all would be taken.
    pub fn would_define(&self, inputs: &[Value]) -> Result<bool> {
        let events = self.read_events(inputs)?;
        if !events.iter().flatten().any(|event| self.is_extended_by(event)) {
            return Ok(false);
        }
        let mut metrics = self.site().definitions.metrics.clone();
        let refusals = self.extend(&mut metrics, inputs);
        self.pack(&metrics, events, None, refusals).1.require_whole().and(Ok(true))
    }

    /// Does for [`Self::record_within`] what a transaction cannot, and returns the visit to run that in.
    pub async fn prepare_events(&self, inputs: &[Value], batch_id: Option<&str>) -> Result<Self> {
        let events = self.read_events(inputs)?;
        let (visit, refusals) = self.with_metrics_of(&events, inputs).await?;
        let (deliveries, outcome) = visit.pack(&visit.site().definitions.metrics, events, batch_id, refusals);
        outcome.require_whole()?;
        visit.wait_for_room(&deliveries).await.and(Ok(visit))
    }

    /// A rejected event is an error here, which undoes the transaction.
    pub async fn record_within(
        &self,
        transaction: &Transaction,
        inputs: &[Value],
        batch_id: Option<&str>,
    ) -> Result<Recorded> {
        let (mut deliveries, mut outcome) =
            self.pack(&self.site().definitions.metrics, self.read_events(inputs)?, batch_id, HashMap::new());
        while !deliveries.is_empty() {
            deliveries = self.store().deliver_within(transaction, deliveries, &mut outcome).await?;
        }
        outcome.require_whole().and(Ok(outcome))
    }

    fn read_events<'a>(&self, inputs: &'a [Value]) -> Result<Vec<Result<NewEvent<'a>>>> {
        let most = self.limits().max_bulk_items;
        if inputs.len() > most {
            refuse!(
                LimitExceeded,
                "One call records at most {most} events, not {}. Send several.",
                inputs.len()
            );
        }
        Ok(inputs.iter().map(NewEvent::read).collect())
    }

    /// A visit to the site with all that the events may define, and why any of them, by index, could not.
    async fn with_metrics_of(
        &self,
        events: &[Result<NewEvent<'_>>],
        inputs: &[Value],
    ) -> Result<(Self, HashMap<usize, Error>)> {
        let mut visit = self.clone();
        if !self.site().is_current() {
            self.leave();
            visit = self.renew().await?;
        }
        if !events.iter().flatten().any(|event| visit.is_extended_by(event)) {
            return Ok((visit, HashMap::new()));
        }
        visit.require_room(Usage::default()).await?;
        visit.define_by(inputs).await
    }

    async fn wait_for_room(&self, deliveries: &[Delivery]) -> Result<()> {
        self.require_room(Usage::default()).await?;
        let metrics = deliveries.iter().map(|delivery| &delivery.metric).dedup().collect();
        self.store().metrics.folder.wait_for_room(metrics).await;
        Ok(())
    }
}

impl Store {
    /// Returns what is still to be delivered.
    async fn deliver(
        self: &Arc<Self>,
        site: &Site,
        deliveries: Vec<Delivery>,
        outcome: &mut Recorded,
    ) -> Result<Vec<Delivery>> {
        let documents = deliveries.iter().map(Delivery::document).try_collect()?;
        let stored = self.metrics.inserts.submit(&site.home.inbox, documents).await.and_then(|each| each);
        let mut repeated = Vec::new();
        for (index, delivery) in deliveries.into_iter().enumerate() {
            // After a failure the parcel may be there all the same.
            if stored.as_ref().is_ok_and(|is_new| !is_new[index]) {
                repeated.push(delivery);
            } else {
                outcome.recorded += delivery.parcel.events.len();
                self.fold_later(&delivery.metric, &site.placement.cluster, Load::of(&delivery.parcel));
            }
        }
        stored?;
        if repeated.is_empty() {
            return Ok(repeated);
        }
        let (cluster, ids) = (&site.home.cluster, repeated.iter().map(|it| it.id.as_str()).collect_vec());
        let read = || async {
            inbox::notes(&site.home.inbox, &ids, &mut cluster.client.start_session().await?).await
        };
        let notes = cluster.read(read).await?;
        let again = repeated.into_iter().flat_map(|delivery| match notes.get(&delivery.id) {
            Some(note) => outcome.repeat(delivery, note),
            // Its days were cleared just now, or the memory of it has just expired.
            None => vec![delivery],
        });
        Ok(again.collect())
    }

    /// A refused insert would end the transaction, so this looks for the ids first.
    async fn deliver_within(
        self: &Arc<Self>,
        transaction: &Transaction,
        deliveries: Vec<Delivery>,
        outcome: &mut Recorded,
    ) -> Result<Vec<Delivery>> {
        let (site, mut session) = (transaction.site(), transaction.session().await?);
        let keyed = deliveries.iter().map(|it| it.id.as_str()).filter(|id| inbox::is_keyed(id)).collect_vec();
        let mut notes = match keyed.is_empty() {
            true => HashMap::new(),
            false => inbox::notes(&site.home.inbox, &keyed, &mut session).await?,
        };
        let (mut documents, mut again) = (Vec::new(), Vec::new());
        for delivery in deliveries {
            if let Some(note) = notes.get(&delivery.id) {
                again.extend(outcome.repeat(delivery, note));
                continue;
            }
            documents.push(delivery.document()?);
            outcome.recorded += delivery.parcel.events.len();
            let (store, site, load) = (self.clone(), site.clone(), Load::of(&delivery.parcel));
            transaction
                .after_commit(move || store.fold_later(&delivery.metric, &site.placement.cluster, load));
            notes.insert(delivery.id, Note::default());
        }
        transaction.spend(documents.iter().map(|document| document.as_bytes().len()).sum())?;
        if !documents.is_empty() {
            site.home.inbox.insert_many(documents).session(&mut *session).await?;
        }
        Ok(again)
    }
}

impl Recorded {
    fn require_whole(&self) -> Result<()> {
        match self.rejected.iter().min_by_key(|rejection| rejection.index) {
            Some(first) => Err(first.error.clone().at(format_args!("events[{}]", first.index))),
            None => Ok(()),
        }
    }
}
