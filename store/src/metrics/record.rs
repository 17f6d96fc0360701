//! Puts a call's events into the inbox.

use std::collections::{BTreeMap, HashMap};

use bson::RawDocumentBuf;
use itertools::Itertools;
use serde_json::Value;

use super::{
    event::Rules,
    fold::Load,
    inbox::{self, ParcelKey},
    input::NewEvent,
    layout::{MetricPrefix, Parcel},
};
use crate::{Code, Error, Rejection, Result, Visit, cluster::Shelf, quoted, refuse, sites::Usage};

/// A call is cut into stretches of this much text, so that no parcel comes near MongoDB's 16 MB.
const STRETCH_BYTES: usize = 2 << 20;

#[derive(Debug, Default)]
pub struct Recorded {
    pub recorded: usize,
    pub duplicates: usize,
    pub rejected: Vec<Rejection>,
}

/// Inbox documents, and beside each what it adds to the backlog.
#[derive(Default)]
struct Delivery {
    documents: Vec<RawDocumentBuf>,
    loads: Vec<(MetricPrefix, Load)>,
    /// By the position of their documents.
    batches: HashMap<usize, BatchPart>,
    rejected: Vec<Rejection>,
}

/// The id of a parcel that a `batchId` names, and where in the call its events are.
struct BatchPart {
    id: String,
    indexes: Vec<usize>,
}

impl Visit {
    /// Once this returns, each recorded event is durable and seen by the next read.
    pub async fn record_events(&self, inputs: &[Value], batch_id: Option<&str>) -> Result<Recorded> {
        let most = self.limits().max_bulk_items;
        if inputs.len() > most {
            refuse!(
                LimitExceeded,
                "One call records at most {most} events, not {}. Send several.",
                inputs.len()
            );
        }
        let events = inputs.iter().map(NewEvent::read).collect_vec();
        let (mut visit, mut refusals) = (self.clone(), HashMap::new());
        if !self.site().is_current() {
            visit = self.renew().await?;
        }
        if events.iter().flatten().any(|event| visit.is_extended_by(event)) {
            visit.require_room(Usage::default()).await?;
            self.leave();
            (visit, refusals) = visit.define_by(inputs).await?;
        }
        let Delivery { documents, loads, mut batches, rejected } = visit.pack(events, batch_id, refusals)?;
        let mut outcome = Recorded { rejected, ..Recorded::default() };
        if documents.is_empty() {
            return Ok(outcome);
        }
        visit.require_room(Usage::default()).await?;
        let store = visit.store().clone();
        store.metrics.folder.wait_for_room(loads.iter().map(|(metric, _)| metric).dedup().collect()).await;
        visit
            .write(move |site| async move {
                let stored =
                    store.metrics.inserts.submit(&site.home.inbox, documents).await.and_then(|each| each);
                let mut repeated = Vec::new();
                for (index, (metric, load)) in loads.into_iter().enumerate() {
                    // After a failure the parcel may be there all the same.
                    if stored.as_ref().is_ok_and(|is_new| !is_new[index]) {
                        outcome.duplicates += load.events;
                        repeated.extend(batches.remove(&index));
                    } else {
                        outcome.recorded += load.events;
                        store.fold_later(&metric, &site.placement.cluster, load);
                    }
                }
                stored?;
                outcome.reject_left_out(&site.home.inbox, &repeated).await?;
                Ok(outcome)
            })
            .await
    }

    fn pack<'a>(
        &self,
        events: Vec<Result<NewEvent<'a>>>,
        batch_id: Option<&str>,
        mut refusals: HashMap<usize, Error>,
    ) -> Result<Delivery> {
        let (rules, metrics) = (Rules::of(self), &self.site().definitions.metrics);
        let mut delivery = Delivery::default();
        let (mut targets, mut stretches) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        let mut bytes = 0;
        let resolve = |event: NewEvent<'a>| {
            let metric = metrics.get(event.metric).ok_or_else(|| no_such_metric(event.metric))?;
            Ok((metric, event.id, rules.resolve(event, metric)?))
        };
        for (index, event) in events.into_iter().enumerate() {
            // Rejected events count too, so that a call sent again is cut in the same places.
            bytes +=
                event.iter().flat_map(|event| &event.segments).map(|(_, value)| value.len()).sum::<usize>();
            let (metric, id, event) = match refusals.remove(&index).map_or(event, Err).and_then(resolve) {
                Ok(resolved) => resolved,
                Err(error) => {
                    delivery.rejected.push(Rejection { index, error });
                    continue;
                }
            };
            let (prefix, sets) = targets
                .entry(metric.key)
                .or_insert_with(|| (self.metric_prefix(metric), metric.segment_sets()));
            match id {
                Some(id) => {
                    delivery.add(
                        prefix,
                        ParcelKey::Event(id),
                        Parcel { sets: sets.clone(), events: vec![event] },
                    )?;
                }
                None => {
                    stretches.entry((metric.key, bytes / STRETCH_BYTES)).or_default().push((index, event))
                }
            }
        }
        for ((metric, stretch), events) in stretches {
            let (prefix, sets) = &targets[&metric];
            let (indexes, events) = events.into_iter().unzip();
            let parcel = Parcel { sets: sets.clone(), events };
            match batch_id {
                Some(id) => delivery.add_batch(prefix, ParcelKey::Batch(id, stretch), parcel, indexes)?,
                None => delivery.add(prefix, ParcelKey::None, parcel)?,
            }
        }
        Ok(delivery)
    }
}

impl Delivery {
    fn add(&mut self, metric: &MetricPrefix, key: ParcelKey<'_>, parcel: Parcel) -> Result<()> {
        self.documents.push(inbox::document(metric, key, &parcel)?);
        self.loads.push((metric.clone(), Load::of(&parcel)));
        Ok(())
    }

    /// Comes after all of the call's rejections. If there are none, the parcel need not say what it holds.
    fn add_batch(
        &mut self,
        metric: &MetricPrefix,
        key: ParcelKey<'_>,
        parcel: Parcel,
        indexes: Vec<usize>,
    ) -> Result<()> {
        let position = self.documents.len();
        self.add(metric, key, parcel)?;
        let document = &mut self.documents[position];
        if !self.rejected.is_empty() {
            inbox::note_accepted(document, &indexes);
        }
        self.batches.insert(position, BatchPart { id: document.get_str("_id")?.to_owned(), indexes });
        Ok(())
    }
}

impl Recorded {
    /// An event that was rejected when its batch was stored is no duplicate, since it was never counted.
    async fn reject_left_out(&mut self, shelf: &Shelf, repeated: &[BatchPart]) -> Result<()> {
        if repeated.is_empty() {
            return Ok(());
        }
        let notes = inbox::accepted(shelf, repeated.iter().map(|part| part.id.as_str()).collect()).await?;
        for BatchPart { id, indexes } in repeated {
            let Some(accepted) = notes.get(id) else { continue };
            for &index in indexes.iter().filter(|index| accepted.binary_search(index).is_err()) {
                let error = Code::Conflict.because(
                    "This batchId was already recorded without this event. Send it under a new batchId.",
                );
                self.duplicates -= 1;
                self.rejected.push(Rejection { index, error });
            }
        }
        self.rejected.sort_by_key(|rejection| rejection.index);
        Ok(())
    }
}

fn no_such_metric(name: &str) -> Error {
    Code::NotFound.because(format!("There is no metric {}. An admin can define it.", quoted(name)))
}
