//! Puts a call's events into the inbox.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use super::{
    delivery::{BatchPart, Delivery},
    inbox,
    input::NewEvent,
};
use crate::{Code, Rejection, Result, Visit, refuse, shelf::Shelf, sites::Usage};

#[derive(Debug, Default)]
pub struct Recorded {
    pub recorded: usize,
    pub duplicates: usize,
    pub rejected: Vec<Rejection>,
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
