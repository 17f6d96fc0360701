//! `recordEvents`. The store reads the events from the request's own JSON, which a resolver would first copy.

use allot_store::{Result, Visit, items::Transaction};

use super::{rejections::RejectionsPlan, shape::Shape, unplanned};
use crate::{operation::Selected, output::Answer};

enum Member {
    Recorded,
    Duplicates,
    Rejected(RejectionsPlan),
}

/// The visit in which a transaction can record the field's events.
pub async fn prepare_record(visit: &Visit, root: &Selected) -> Result<Visit> {
    visit.prepare_events(root.arguments.list("events"), root.arguments.text("batchId")).await
}

pub async fn record(visit: &Visit, root: &Selected, transaction: Option<&Transaction>) -> Result<Answer> {
    let shape = Shape::new(root, |member| match member.name() {
        "recorded" => Ok(Member::Recorded),
        "duplicates" => Ok(Member::Duplicates),
        "rejected" => RejectionsPlan::new(member).map(Member::Rejected),
        _ => Err(unplanned(member)),
    })?;
    let (events, batch_id) = (root.arguments.list("events"), root.arguments.text("batchId"));
    let outcome = match transaction {
        Some(transaction) => Box::pin(visit.record_within(transaction, events, batch_id)).await?,
        None => visit.record_events(events, batch_id).await?,
    };
    Ok(Box::new(move |output| {
        shape.write(output, |output, member| match member {
            Member::Recorded => output.value(&outcome.recorded),
            Member::Duplicates => output.value(&outcome.duplicates),
            Member::Rejected(plan) => plan
                .write(output, outcome.rejected.iter().map(|rejection| (rejection.index, &rejection.error))),
        })
    }))
}
