//! Puts a call's events into the inbox.

use std::{collections::HashMap, sync::Arc};

use allot_model::{Role, refuse};
use itertools::Itertools;
use serde_json::Value;

use super::Metrics;
use super::define::{define_by, extend_metrics, is_extended_by};
use super::delivery::{Delivery, Recorded, pack};
use super::fold::Load;
use super::inbox::{self, Note};
use super::input::NewEvent;
use crate::mongo::{DataKind, Usage};
use crate::site::{Site, SiteHandle, Transaction};
use crate::{Result, admission::Activity};

/// An event counts towards its client's rate once more for each so many bytes of its segments' values.
pub(super) const EVENT_BYTES: usize = 256;
/// About what an inbox document takes beside its events.
const PARCEL_BYTES: usize = 128;

impl Metrics {
    /// Once this returns, each recorded event is durable and seen by the next read.
    pub async fn record(
        self: &Arc<Self>,
        handle: &SiteHandle,
        inputs: &[Value],
        batch_id: Option<&str>,
    ) -> Result<Recorded> {
        let (handle, (mut deliveries, mut outcome)) = define_and_pack(handle, inputs, batch_id).await?;
        if deliveries.is_empty() {
            return Ok(outcome);
        }
        self.wait_for_folds(&handle, &deliveries).await?;
        let (metrics, account) = (self.clone(), handle.account().clone());
        let record = async move |site: Arc<Site>| {
            while !deliveries.is_empty() {
                deliveries = metrics.deliver(&site, deliveries, &mut outcome).await?;
            }
            account.bill(outcome.activity());
            outcome.rejected.sort_by_key(|(index, _)| *index);
            Ok(outcome)
        };
        handle.write(record).await
    }

    /// Does what [`Self::record_within`] cannot do in a transaction: defines metrics, and waits for folds. Returns the
    /// handle to use.
    pub async fn prepare(
        &self,
        handle: &SiteHandle,
        inputs: &[Value],
        batch_id: Option<&str>,
    ) -> Result<SiteHandle> {
        let (handle, (deliveries, outcome)) = define_and_pack(handle, inputs, batch_id).await?;
        outcome.require_whole()?;
        self.wait_for_folds(&handle, &deliveries).await.and(Ok(handle))
    }

    /// A rejected event is an error here, which undoes the transaction.
    pub async fn record_within(
        &self,
        handle: &SiteHandle,
        transaction: &Transaction,
        inputs: &[Value],
        batch_id: Option<&str>,
    ) -> Result<Recorded> {
        let (metrics, events) = (&handle.view().definitions.metrics, read_events(handle, inputs)?);
        let (mut deliveries, mut outcome) = pack(handle, metrics, events, batch_id, HashMap::new());
        while !deliveries.is_empty() {
            deliveries = self.deliver_within(transaction, deliveries, &mut outcome).await?;
        }
        let (account, activity) = (handle.account().clone(), outcome.activity());
        transaction.after_commit(move || account.bill(activity));
        outcome.require_whole().and(Ok(outcome))
    }

    async fn wait_for_folds(&self, handle: &SiteHandle, deliveries: &[Delivery]) -> Result<()> {
        let events = deliveries.iter().flat_map(|delivery| &delivery.parcel.events);
        let text: usize = events.flat_map(|event| event.segments.iter().flatten()).map(String::len).sum();
        let more = Usage { items: 0, bytes: (PARCEL_BYTES * deliveries.len() + text) as u64 };
        handle.site().check_quota(more, handle.caller().role).await?;
        let metrics = deliveries.iter().map(|delivery| &delivery.metric).dedup().collect();
        self.folder.wait_for_folds(metrics).await;
        Ok(())
    }

    /// Returns what is still to be delivered.
    async fn deliver(
        &self,
        site: &Site,
        deliveries: Vec<Delivery>,
        outcome: &mut Recorded,
    ) -> Result<Vec<Delivery>> {
        let documents = deliveries.iter().map(Delivery::document).try_collect()?;
        let stored =
            self.inserts.submit(&site.storage[DataKind::Inbox], documents).await.and_then(|each| each);
        let mut repeated = Vec::new();
        for (index, delivery) in deliveries.into_iter().enumerate() {
            // After a failure the parcel may be there all the same.
            if stored.as_ref().is_ok_and(|is_new| !is_new[index]) {
                repeated.push(delivery);
            } else {
                outcome.recorded += delivery.parcel.events.len();
                self.folder.fold_later(&delivery.metric, &site.placement.cluster, Load::of(&delivery.parcel));
            }
        }
        stored?;
        if repeated.is_empty() {
            return Ok(repeated);
        }
        let (cluster, ids) = (&site.storage.cluster, repeated.iter().map(|it| it.id.as_str()).collect_vec());
        let read = || async {
            inbox::notes(&site.storage[DataKind::Inbox], &ids, &mut cluster.client.start_session().await?)
                .await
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
        &self,
        transaction: &Transaction,
        deliveries: Vec<Delivery>,
        outcome: &mut Recorded,
    ) -> Result<Vec<Delivery>> {
        let (site, mut session) = (transaction.site(), transaction.session().await?);
        let keyed = deliveries.iter().map(|it| it.id.as_str()).filter(|id| inbox::is_keyed(id)).collect_vec();
        let mut notes = match keyed.is_empty() {
            true => HashMap::new(),
            false => inbox::notes(&site.storage[DataKind::Inbox], &keyed, &mut session).await?,
        };
        let (mut documents, mut again) = (Vec::new(), Vec::new());
        for delivery in deliveries {
            if let Some(note) = notes.get(&delivery.id) {
                again.extend(outcome.repeat(delivery, note));
                continue;
            }
            documents.push(delivery.document()?);
            outcome.recorded += delivery.parcel.events.len();
            let (folder, site, load) = (self.folder.clone(), site.clone(), Load::of(&delivery.parcel));
            transaction
                .after_commit(move || folder.fold_later(&delivery.metric, &site.placement.cluster, load));
            notes.insert(delivery.id, Note::default());
        }
        transaction.spend(documents.iter().map(|document| document.as_bytes().len()).sum())?;
        if !documents.is_empty() {
            site.storage[DataKind::Inbox].insert_many(documents).session(&mut *session).await?;
        }
        Ok(again)
    }
}

impl Recorded {
    fn activity(&self) -> Activity {
        Activity { events: self.recorded as u64, ..Activity::default() }
    }

    fn require_whole(&self) -> Result<()> {
        match self.rejected.iter().min_by_key(|(index, _)| *index) {
            Some((index, error)) => Err(error.clone().at(format_args!("events[{index}]"))),
            None => Ok(()),
        }
    }
}

/// Whether recording the events would define a metric or a segment. If so, it fails unless all would be taken.
pub fn would_define(handle: &SiteHandle, inputs: &[Value]) -> Result<bool> {
    let events = read_events(handle, inputs)?;
    if !events.iter().flatten().any(|event| is_extended_by(handle, event)) {
        return Ok(false);
    }
    let mut metrics = handle.site().definitions.metrics.clone();
    let refusals = extend_metrics(handle, &mut metrics, inputs);
    pack(handle, &metrics, events, None, refusals).1.require_whole().and(Ok(true))
}

fn read_events<'a>(handle: &SiteHandle, inputs: &'a [Value]) -> Result<Vec<Result<NewEvent<'a>>>> {
    let most = handle.limits().max_bulk_items;
    if inputs.len() > most {
        refuse!(LimitExceeded, "One call records at most {most} events, not {}. Send several.", inputs.len());
    }
    Ok(inputs.iter().map(NewEvent::read).collect())
}

/// Defines the metrics and segments that an admin's events need, and returns a handle that sees them.
async fn define_and_pack(
    handle: &SiteHandle,
    inputs: &[Value],
    batch_id: Option<&str>,
) -> Result<(SiteHandle, (Vec<Delivery>, Recorded))> {
    let (events, mut handle, mut refusals) = (read_events(handle, inputs)?, handle.clone(), HashMap::new());
    if !handle.caller().is_admin() {
        let text = |event: &NewEvent<'_>| event.segments.iter().map(|(_, value)| value.len()).sum::<usize>();
        let extra: usize = events.iter().flatten().map(|event| text(event) / EVENT_BYTES).sum();
        handle.account().count_events(events.len() + extra)?;
    }
    if !handle.site().is_current() {
        handle.release();
        handle = handle.renew().await?;
    }
    if events.iter().flatten().any(|event| is_extended_by(&handle, event)) {
        handle.site().check_quota(Usage::default(), Role::Admin).await?;
        (handle, refusals) = define_by(&handle, inputs).await?;
    }
    let packed = pack(&handle, &handle.view().definitions.metrics, events, batch_id, refusals);
    Ok((handle, packed))
}
