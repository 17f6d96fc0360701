//! Changes to a site's metrics: asked for outright, or implied by an admin's events.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use serde_json::Value;

use super::{calendar::today, event::Rules, input::NewEvent};
use crate::{
    Database, Error, Result, SiteRecord, Visit,
    definitions::{MetricChange, MetricDefinition, Metrics},
    jobs::Task,
    quoted, refuse,
};

impl Visit {
    pub async fn define_metric(&self, change: MetricChange) -> Result<Arc<MetricDefinition>> {
        self.require_admin("define metrics")?;
        let visit = self.clone();
        self.redefine(move |record| {
            let metrics = &mut record.definitions.metrics;
            let mut new = metrics.draft(change.clone(), visit.limits())?;
            let old = metrics.get(&new.name).cloned();
            if old.as_deref().is_some_and(|old| *old != new) {
                visit.require_live(&new.name)?;
            }
            let today = today(&visit.site().zone);
            let was_kept_from = old.as_ref().and_then(|old| old.oldest_kept(today));
            if was_kept_from > new.oldest_kept(today) {
                new.erased_before = new.erased_before.max(was_kept_from);
            }
            let new = metrics.put(new);
            if old.and_then(|old| old.keep_months) != new.keep_months {
                record.schedule_expiry();
            }
            Ok(new)
        })
        .await
    }

    /// Whether there was such a metric.
    pub async fn remove_metric(&self, name: String) -> Result<bool> {
        self.require_admin("remove metrics")?;
        self.require_live(&name)?;
        self.redefine(move |record| {
            let Some(removed) = record.definitions.metrics.remove(&name) else { return Ok(false) };
            record.owe(Task::PurgeMetric { metric: removed.key });
            Ok(true)
        })
        .await
    }

    /// Whether the event is an admin's, and names a metric or a segment that the site lacks.
    pub(super) fn is_extended_by(&self, event: &NewEvent<'_>) -> bool {
        self.caller().is_admin() && lacking(&self.site().definitions.metrics, event).is_some()
    }

    /// Adds the metrics and segments that an admin's events name, and ends the visit. Returns the one in which
    /// to record the events, and why any of them, by index, could add nothing.
    pub(super) async fn define_by(&self, events: &[Value]) -> Result<(Self, HashMap<usize, Error>)> {
        // Many first events come at once. One adds the metric, and the others, who must not hold that up, find it.
        self.leave();
        let _defining = self.store().metrics.defining.lock(&self.site().key).await;
        let visit = self.renew().await?;
        let mut metrics = visit.site().definitions.metrics.clone();
        let refusals = visit.extend(&mut metrics, events);
        if metrics == visit.site().definitions.metrics {
            return Ok((visit, refusals));
        }
        let (definer, events) = (visit.clone(), events.to_vec());
        let extend =
            move |record: &mut SiteRecord| Ok(definer.extend(&mut record.definitions.metrics, &events));
        let refusals = visit.redefine(extend).await?;
        Ok((self.renew().await?, refusals))
    }

    /// An event that will be rejected adds nothing.
    pub(super) fn extend(&self, metrics: &mut Metrics, events: &[Value]) -> HashMap<usize, Error> {
        let (rules, before) = (Rules::of(self), metrics.clone());
        let mut admit = |input: &Value| {
            let event = &NewEvent::read(input)?;
            let Some(segments) = lacking(metrics, event) else { return Ok(()) };
            if before.get(event.metric).is_some() {
                self.require_live(event.metric)?;
            }
            let change =
                MetricChange { name: event.metric.into(), segments: Some(segments), ..Default::default() };
            let draft = metrics.draft(change, self.limits())?;
            rules.check(event, &draft)?;
            metrics.put(draft);
            Ok(())
        };
        events.iter().enumerate().filter_map(|(index, event)| Some((index, admit(event).err()?))).collect()
    }

    fn require_live(&self, metric: &str) -> Result<()> {
        if self.caller().database != Database::Live {
            refuse!(
                Forbidden,
                "A sandbox token can add a metric, but not change or remove {}, whose definition live shares. \
                 Use a live token.",
                quoted(metric)
            );
        }
        Ok(())
    }
}

/// The segments that the event's metric must have, unless it has them.
fn lacking(metrics: &Metrics, event: &NewEvent<'_>) -> Option<Vec<String>> {
    let metric = metrics.get(event.metric);
    let known = metric.into_iter().flat_map(|metric| &metric.segments).map(String::as_str);
    let names = event.segments.iter().map(|(name, _)| *name);
    let mut new = names.filter(|name| !known.clone().contains(name)).peekable();
    (metric.is_none() || new.peek().is_some()).then(|| known.clone().chain(new).map_into().collect())
}
