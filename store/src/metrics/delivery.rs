//! Packs a call's events into inbox documents. Nothing here does I/O.

use std::collections::{BTreeMap, HashMap};

use bson::RawDocumentBuf;

use super::{
    event::Rules,
    fold::Load,
    inbox::{self, ParcelKey},
    input::NewEvent,
    layout::{MetricPrefix, Parcel},
};
use crate::{Code, Error, Rejection, Result, Visit, quoted};

/// A call is cut into stretches of this much text, so that no parcel comes near MongoDB's 16 MB.
const STRETCH_BYTES: usize = 2 << 20;

/// Inbox documents, and beside each what it adds to the backlog.
#[derive(Default)]
pub struct Delivery {
    pub documents: Vec<RawDocumentBuf>,
    pub loads: Vec<(MetricPrefix, Load)>,
    /// By the position of their documents.
    pub batches: HashMap<usize, BatchPart>,
    pub rejected: Vec<Rejection>,
}

/// The id of a parcel that a `batchId` names, and where in the call its events are.
pub struct BatchPart {
    pub id: String,
    pub indexes: Vec<usize>,
}

impl Visit {
    pub(super) fn pack<'a>(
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

fn no_such_metric(name: &str) -> Error {
    Code::NotFound.because(format!("There is no metric {}. An admin can define it.", quoted(name)))
}
