//! `recordEvents`. The store reads the events from the request's own JSON, which a resolver would first copy.

use std::sync::Arc;

use allot_store::Result;
use allot_store::metrics::Metrics;
use allot_store::site::{SiteHandle, Transaction};
use serde_json::{Value, json};

use super::projection::{answer, rejection};
use crate::{operation::Selected, output::Answer};

/// Returns the handle with which a transaction can record the field's events.
pub async fn prepare_record(metrics: &Metrics, handle: &SiteHandle, root: &Selected) -> Result<SiteHandle> {
    metrics.prepare(handle, root.arguments.list("events"), root.arguments.text("batchId")).await
}

pub async fn record(
    metrics: &Arc<Metrics>,
    handle: &SiteHandle,
    root: &Selected,
    transaction: Option<&Transaction>,
) -> Result<Answer> {
    let (events, batch_id) = (root.arguments.list("events"), root.arguments.text("batchId"));
    let outcome = match transaction {
        Some(transaction) => Box::pin(metrics.record_within(handle, transaction, events, batch_id)).await?,
        None => metrics.record(handle, events, batch_id).await?,
    };
    let rejected = Value::from_iter(outcome.rejected.iter().map(|(index, error)| rejection((*index, error))));
    answer(
        root,
        json!({"recorded": outcome.recorded, "duplicates": outcome.duplicates, "rejected": rejected}),
    )
}
