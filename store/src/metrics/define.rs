//! Changes to a site's metrics: asked for outright, or implied by an admin's events.

use std::{collections::HashMap, sync::Arc};

use allot_model::{Database, MetricChange, MetricDefinition, MetricDefinitions, quoted, refuse};
use itertools::Itertools;
use serde_json::Value;

use super::{event::Rules, input::NewEvent};
use crate::catalog::{SiteRecord, Task};
use crate::site::SiteHandle;
use crate::{Error, Result};

pub async fn define_metric(handle: &SiteHandle, change: MetricChange) -> Result<Arc<MetricDefinition>> {
    handle.require_admin("define metrics")?;
    let definer = handle.clone();
    let define = move |record: &mut SiteRecord| {
        let metrics = &mut record.definitions.metrics;
        let mut new = metrics.draft(change.clone(), definer.limits())?;
        let old = metrics.get(&new.name).cloned();
        if old.as_deref().is_some_and(|old| *old != new) {
            require_live(&definer, &new.name)?;
        }
        let today = definer.site().today();
        let was_kept_from = old.as_ref().and_then(|old| old.oldest_kept(today));
        if was_kept_from > new.oldest_kept(today) {
            new.erased_before = new.erased_before.max(was_kept_from);
        }
        let new = metrics.put(new);
        if old.and_then(|old| old.keep_months) != new.keep_months {
            record.schedule_expiry();
        }
        Ok(new)
    };
    handle.redefine(define).await
}

/// Whether there was such a metric.
pub async fn remove_metric(handle: &SiteHandle, name: String) -> Result<bool> {
    handle.require_admin("remove metrics")?;
    require_live(handle, &name)?;
    handle
        .redefine(move |record| {
            let Some(removed) = record.definitions.metrics.remove(&name) else { return Ok(false) };
            record.enqueue(Task::PurgeMetric { metric: removed.key });
            Ok(true)
        })
        .await
}

/// Whether the event is an admin's, and names a metric or a segment that the site lacks.
pub(super) fn is_extended_by(handle: &SiteHandle, event: &NewEvent<'_>) -> bool {
    handle.caller().is_admin() && lacking(&handle.site().definitions.metrics, event).is_some()
}

/// Adds the metrics and segments that an admin's events name, and releases the handle. Returns a new handle, and an
/// error for each event, by index, whose metric could not be defined.
pub(super) async fn define_by(
    handle: &SiteHandle,
    events: &[Value],
) -> Result<(SiteHandle, HashMap<usize, Error>)> {
    // Many first events may come at once. One defines the metric while the others wait, with their handles released so
    // that it can be published.
    handle.release();
    let _defining = handle.site().load.defining_metrics.lock().await;
    let handle = handle.renew().await?;
    let mut metrics = handle.site().definitions.metrics.clone();
    let refusals = extend_metrics(&handle, &mut metrics, events);
    if metrics == handle.site().definitions.metrics {
        return Ok((handle, refusals));
    }
    let (definer, events) = (handle.clone(), events.to_vec());
    let extend =
        move |record: &mut SiteRecord| Ok(extend_metrics(&definer, &mut record.definitions.metrics, &events));
    let refusals = handle.redefine(extend).await?;
    Ok((handle.renew().await?, refusals))
}

/// An event that will be rejected adds nothing.
pub(super) fn extend_metrics(
    handle: &SiteHandle,
    metrics: &mut MetricDefinitions,
    events: &[Value],
) -> HashMap<usize, Error> {
    let (rules, before) = (Rules::of(handle), metrics.clone());
    let mut admit = |input: &Value| {
        let event = &NewEvent::read(input)?;
        let Some(segments) = lacking(metrics, event) else { return Ok(()) };
        if before.get(event.metric).is_some() {
            require_live(handle, event.metric)?;
        }
        let change =
            MetricChange { name: event.metric.into(), segments: Some(segments), ..Default::default() };
        let draft = metrics.draft(change, handle.limits())?;
        rules.check(event, &draft)?;
        metrics.put(draft);
        Ok(())
    };
    events.iter().enumerate().filter_map(|(index, event)| Some((index, admit(event).err()?))).collect()
}

fn require_live(handle: &SiteHandle, metric: &str) -> Result<()> {
    if handle.caller().database != Database::Live {
        refuse!(
            Forbidden,
            "A sandbox token can add a metric, but not change or remove {}, whose definition live shares. \
             Use a live token.",
            quoted(metric)
        );
    }
    Ok(())
}

/// The segments that the event's metric must have, unless it has them.
fn lacking(metrics: &MetricDefinitions, event: &NewEvent<'_>) -> Option<Vec<String>> {
    let metric = metrics.get(event.metric);
    let known = metric.into_iter().flat_map(|metric| &metric.segments).map(String::as_str);
    let names = event.segments.iter().map(|(name, _)| *name);
    let mut new = names.filter(|name| !known.clone().contains(name)).peekable();
    (metric.is_none() || new.peek().is_some()).then(|| known.clone().chain(new).map_into().collect())
}
