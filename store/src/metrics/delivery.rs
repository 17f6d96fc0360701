//! Packs a call's events into parcels. Nothing here does I/O.

use std::collections::{BTreeMap, HashMap};

use allot_model::{MetricDefinitions, quoted};
use bson::RawDocumentBuf;
use itertools::Itertools;

use super::event::Rules;
use super::inbox::{self, Note, ParcelKey};
use super::input::NewEvent;
use super::layout::{MetricPrefix, Parcel};
use super::metric_prefix;
use crate::{Error, Result, error, site::SiteHandle};

/// A call's events are split into parcels of about this much text, to stay far below MongoDB's 16 MB.
const STRETCH_BYTES: usize = 2 << 20;

/// A parcel on its way to the inbox.
pub struct Delivery {
    pub metric: MetricPrefix,
    pub id: String,
    pub parcel: Parcel,
    /// Where in the call its events are.
    indexes: Vec<usize>,
    /// Whether other events of its batch were rejected. It then stores which events it has, for when the batch is sent
    /// again.
    is_partial: bool,
}

/// How a call's events fared.
#[derive(Debug, Default)]
pub struct Recorded {
    pub recorded: usize,
    pub duplicates: usize,
    /// Each with its position in the call.
    pub rejected: Vec<(usize, Error)>,
}

pub(super) fn pack<'a>(
    handle: &SiteHandle,
    metrics: &MetricDefinitions,
    events: Vec<Result<NewEvent<'a>>>,
    batch_id: Option<&str>,
    mut refusals: HashMap<usize, Error>,
) -> (Vec<Delivery>, Recorded) {
    let rules = Rules::of(handle);
    let (mut deliveries, mut rejected) = (Vec::new(), Vec::new());
    let (mut targets, mut stretches) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    let mut bytes = 0;
    let resolve = |event: NewEvent<'a>| {
        let metric = metrics.get(event.metric).ok_or_else(|| no_such_metric(event.metric))?;
        Ok((metric, event.id, rules.resolve(event, metric)?))
    };
    for (index, event) in events.into_iter().enumerate() {
        // Rejected events count too, so that a call sent again is cut in the same places.
        bytes += event.iter().flat_map(|event| &event.segments).map(|(_, value)| value.len()).sum::<usize>();
        let (metric, id, event) = match refusals.remove(&index).map_or(event, Err).and_then(resolve) {
            Ok(resolved) => resolved,
            Err(error) => {
                rejected.push((index, error));
                continue;
            }
        };
        let (prefix, sets) = targets
            .entry(metric.key)
            .or_insert_with(|| (metric_prefix(handle, metric), metric.segment_sets()));
        match id {
            Some(id) => deliveries.push(Delivery {
                metric: prefix.clone(),
                id: ParcelKey::Event(id).id(prefix),
                parcel: Parcel { sets: sets.clone(), events: vec![event] },
                indexes: vec![index],
                is_partial: false,
            }),
            None => stretches.entry((metric.key, bytes / STRETCH_BYTES)).or_default().push((index, event)),
        }
    }
    for ((metric, stretch), events) in stretches {
        let (prefix, sets) = &targets[&metric];
        let (indexes, events) = events.into_iter().unzip();
        deliveries.push(Delivery {
            metric: prefix.clone(),
            id: batch_id.map_or(ParcelKey::None, |id| ParcelKey::Batch(id, stretch)).id(prefix),
            parcel: Parcel { sets: sets.clone(), events },
            indexes,
            is_partial: batch_id.is_some() && !rejected.is_empty(),
        });
    }
    (deliveries, Recorded { rejected, ..Recorded::default() })
}

impl Delivery {
    pub fn document(&self) -> Result<RawDocumentBuf> {
        let mut document = inbox::document(&self.id, &self.parcel)?;
        if self.is_partial {
            inbox::note_accepted(&mut document, &self.indexes);
        }
        Ok(document)
    }
}

impl Recorded {
    /// Counts a parcel whose id is already stored as duplicates. Returns its events on days that were cleared since, as
    /// one new parcel for each day.
    pub(super) fn repeat(&mut self, delivery: Delivery, note: &Note) -> Vec<Delivery> {
        let Delivery { metric, id, parcel: Parcel { sets, events }, indexes, is_partial } = delivery;
        let mut cleared = BTreeMap::<_, Vec<_>>::new();
        for (index, event) in indexes.into_iter().zip(events) {
            if note.is_cleared(event.moment.ordinal()) {
                cleared.entry(event.moment.ordinal()).or_default().push((index, event));
            } else if note.had(index) {
                self.duplicates += 1;
            } else {
                let error = error!(
                    Conflict,
                    "This batchId was already recorded without this event. Send it under a new batchId."
                );
                self.rejected.push((index, error));
            }
        }
        let of_day = |(day, events): (i32, Vec<_>)| {
            let (indexes, events) = events.into_iter().unzip();
            let parcel = Parcel { sets: sets.clone(), events };
            Delivery { metric: metric.clone(), id: format!("{id}.{day}"), parcel, indexes, is_partial }
        };
        cleared.into_iter().map(of_day).collect_vec()
    }
}

pub(super) fn no_such_metric(name: &str) -> Error {
    error!(NotFound, "There is no metric {}. An admin can define it.", quoted(name))
}
