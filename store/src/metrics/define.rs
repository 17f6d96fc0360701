//! Changes to a site's metrics: asked for outright, or implied by an admin's events.

use std::{collections::HashMap, sync::Arc};

use allot_model::{Database, MetricChange, MetricDefinition, MetricDefinitions, quoted, refuse};
use itertools::Itertools;
use serde_json::Value;

use super::{event::Rules, input::NewEvent};
use crate::catalog::SiteRecord;
use crate::site::SiteHandle;
use crate::{Error, Result};

pub async fn define_metric(handle: &SiteHandle, change: MetricChange) -> Result<Arc<MetricDefinition>> {
    handle.require_admin("define metrics")?;
    upgrade_for_drafts(handle).await?;
    if change.users_by_combination == Some(true) {
        handle.upgrade("usersByCombination").await?;
    }
    let definer = handle.clone();
    let define = move |record: &mut SiteRecord| {
        let old = record.definitions.metrics.clone();
        let new = record.definitions.metrics.put(planned(&definer, &old, change.clone())?);
        if old.get(&new.name).is_some_and(|old| *old != new) {
            require_own(&definer, &old, &new.name)?;
        }
        record.follow_metrics(&old);
        Ok(new)
    };
    handle.amend_and_publish(define).await
}

/// Whether there was such a metric.
pub async fn remove_metric(handle: &SiteHandle, name: String) -> Result<bool> {
    handle.require_admin("remove metrics")?;
    let definer = handle.clone();
    let remove = move |record: &mut SiteRecord| {
        let old = record.definitions.metrics.clone();
        require_own(&definer, &old, &name)?;
        let was_there = record.definitions.remove_metric(&name)?;
        record.follow_metrics(&old);
        Ok(was_there)
    };
    handle.amend_and_publish(remove).await
}

fn planned(
    handle: &SiteHandle,
    metrics: &MetricDefinitions,
    change: MetricChange,
) -> Result<MetricDefinition> {
    let definer = handle.site().definer(handle.caller().database, handle.limits(), handle.is_upgraded());
    Ok(metrics.planned(change, definer.database, definer.allowed)?)
}

async fn upgrade_for_drafts(handle: &SiteHandle) -> Result<()> {
    let drafts = handle.caller().database == Database::Sandbox && handle.is_upgraded();
    if drafts { handle.upgrade("A draft").await } else { Ok(()) }
}

/// Whether the event is an admin's, and names a metric or a segment that the site lacks.
pub(super) fn is_extended_by(handle: &SiteHandle, event: &NewEvent<'_>) -> bool {
    handle.caller().is_admin() && lacking(handle, &handle.site().definitions.metrics, event).is_some()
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
    upgrade_for_drafts(&handle).await?;
    let (definer, events) = (handle.clone(), events.to_vec());
    let extend =
        move |record: &mut SiteRecord| Ok(extend_metrics(&definer, &mut record.definitions.metrics, &events));
    let refusals = handle.amend_and_publish(extend).await?;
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
        let Some(segments) = lacking(handle, metrics, event) else { return Ok(()) };
        require_own(handle, &before, event.metric)?;
        let change =
            MetricChange { name: event.metric.into(), segments: Some(segments), ..Default::default() };
        let metric = planned(handle, metrics, change)?;
        rules.check(event, &metric)?;
        metrics.put(metric);
        Ok(())
    };
    events.iter().enumerate().filter_map(|(index, event)| Some((index, admit(event).err()?))).collect()
}

/// Refuses a sandbox token a metric that live has.
fn require_own(handle: &SiteHandle, metrics: &MetricDefinitions, metric: &str) -> Result<()> {
    if handle.caller().database != Database::Live && metrics.get_in(Database::Live, metric).is_some() {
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
fn lacking(handle: &SiteHandle, metrics: &MetricDefinitions, event: &NewEvent<'_>) -> Option<Vec<String>> {
    let metric = metrics.get_in(handle.caller().database, event.metric);
    let known = metric.into_iter().flat_map(|metric| &metric.segments).map(String::as_str);
    let names = event.segments.iter().map(|(name, _)| *name);
    let mut new = names.filter(|name| !known.clone().contains(name)).peekable();
    metric
        .is_none_or(|it| it.traffic.is_none() && new.peek().is_some())
        .then(|| known.clone().chain(new).map_into().collect())
}
