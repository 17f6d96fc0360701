//! Changes to a site's record that enqueue jobs, and what its jobs say about the site.

use allot_model::{
    Collection, Database, Days, Limits, MetricDefinition, MetricDefinitions, Month, Redefinition,
};
use bson::{DateTime, oid::ObjectId};
use itertools::Itertools;

use super::jobs::{Move, OldCopy, Removal, Task};
use super::record::{SiteRecord, Stage, WriteGate};
use super::relocations::RelocationState;
use crate::Result;
use crate::mongo::{Placement, clock};

impl SiteRecord {
    /// Shows a redefinition to callers, and enqueues the erasure of what it leaves behind. After an error nothing is changed.
    pub(crate) fn redefine(&mut self, redefinition: &Redefinition, limits: &Limits) -> Result<()> {
        let new = self.definitions.after(redefinition, self.definer(Database::Live, limits, true).allowed)?;
        let old = std::mem::replace(&mut self.definitions, new);
        for key in &redefinition.removed {
            self.enqueue(Task::PurgeCollection { collection: key.clone() });
        }
        for new in &redefinition.changed {
            old.collection_by_key(&new.key).into_iter().for_each(|old| self.show(new.clone(), old));
        }
        self.follow_metrics(&old.metrics);
        Ok(())
    }

    /// Has writes fit a redefinition too, and enqueues the job that brings the stored items to it.
    pub(crate) fn begin_redefinition(&mut self, mut redefinition: Redefinition) -> Result<ObjectId> {
        let (is_one_change, mut last) = (redefinition.is_one_change(), String::new());
        for next in redefinition.changed.drain(..) {
            let current = Collection::clone(&*self.collection_by_key(&next.key)?);
            last = next.key.clone();
            self.definitions.put(Collection {
                last_field: next.last_field,
                next: Some(next.into()),
                ..current
            });
        }
        self.redefinition = (!is_one_change).then(|| redefinition.into());
        Ok(self.enqueue(Task::AlterCollection { collection: last }))
    }

    /// The redefinition that is under way, which is empty if none is.
    pub(crate) fn begun_redefinition(&self) -> Redefinition {
        let changed =
            self.definitions.collections.iter().filter_map(|it| it.next.as_deref().cloned()).collect();
        Redefinition { changed, ..self.redefinition.as_deref().cloned().unwrap_or_default() }
    }

    /// Call this when the metrics were `old` until now.
    pub(crate) fn follow_metrics(&mut self, old: &MetricDefinitions) {
        let today = clock::now().in_tz(&self.time_zone).map(|now| now.date()).unwrap_or_default();
        let keeping = |metrics: &MetricDefinitions| {
            Vec::from_iter(metrics.iter().filter_map(|it| Some((it.key, it.keep_months?))))
        };
        for former in old.iter() {
            let present = self.definitions.metrics.iter().find(|it| it.key == former.key);
            match present.map(|it| MetricDefinition::clone(it)) {
                Some(present) => _ = self.definitions.metrics.put(present.succeeding(former, today)),
                None => _ = self.enqueue(Task::PurgeMetric { metric: former.key }),
            }
        }
        if keeping(old) != keeping(&self.definitions.metrics) {
            self.schedule_expiry();
        }
    }

    /// Makes `new` the definition that callers see, and enqueues the removal of the values and indexes that only `old`
    /// used.
    fn show(&mut self, mut new: Collection, old: &Collection) {
        new.history = old.history.changed_to(new.history.days, clock::now());
        if new.history.days < old.history.days {
            self.enqueue(Task::TrimHistory { collection: new.key.clone() });
        }
        if old.stores_more_than(&new) {
            self.enqueue(Task::TidyCollection { collection: new.key.clone() });
        }
        let is_dedicated = self.placement.pool.is_none();
        if is_dedicated && (old.indexes != new.indexes || old.stores_more_than(&new)) {
            self.enqueue(Task::PruneIndexes { collection: new.key.clone() });
        }
        self.definitions.put(new);
    }

    /// Goes back to the definitions that callers still see, if a change to them is under way.
    pub(crate) fn undo_redefinition(&mut self) {
        (self.redefinition, self.is_switching) = (None, false);
        for current in self.definitions.collections.clone().iter().filter(|it| it.next.is_some()) {
            self.show(Collection { next: None, ..Collection::clone(current) }, current);
        }
    }

    /// Call this when the metrics' `keepMonths` may have changed, as in a site that starts with another's metrics.
    pub(crate) fn schedule_expiry(&mut self) {
        self.jobs.retain(|job| job.task != Task::ExpireMonths);
        if self.definitions.metrics.iter().any(|metric| metric.keep_months.is_some()) {
            self.enqueue(Task::ExpireMonths);
        }
    }

    /// Hides a new site until it has been filled. It is removed if that has not happened by the deadline.
    pub(crate) fn begin_forming(&mut self, deadline: DateTime) {
        self.stage = Stage::Forming;
        self.enqueue_at(deadline, Task::Remove(Removal { places: Vec::new(), tokens_from: None }));
    }

    pub(crate) fn begin_removal(&mut self) {
        let tokens_from = (self.stage == Stage::Serving).then(clock::next_second);
        if self.stage != Stage::Removed {
            let places = self.places().unique().cloned().collect();
            (self.stage, self.gate) = (Stage::Removed, WriteGate::Open);
            self.jobs.retain(|job| matches!(job.task, Task::Discard { .. }));
            self.enqueue(Task::Remove(Removal { places, tokens_from }));
        }
    }

    pub(crate) fn current_move(&self) -> Option<&Move> {
        self.jobs.iter().find_map(|job| if let Task::Move(found) = &job.task { Some(found) } else { None })
    }

    /// Every place that may hold some of the site's data.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Placement> {
        let moving = self.current_move().into_iter().flat_map(|found| [&found.from, &found.to]);
        moving.chain(self.old_copies().map(|old_copy| &old_copy.place)).chain([&self.placement])
    }

    pub(crate) fn old_copies(&self) -> impl Iterator<Item = &OldCopy> {
        self.jobs
            .iter()
            .filter_map(|job| if let Task::Vacate(found) = &job.task { Some(found) } else { None })
    }

    /// Leaves the site where it is, and enqueues the erasure of what was copied.
    pub(crate) fn abandon(&mut self, abandoned: &Move, outcome: RelocationState) {
        self.gate = WriteGate::Open;
        self.jobs.retain(|job| !matches!(job.task, Task::Move(_)));
        self.enqueue(Task::Vacate(OldCopy {
            place: abandoned.to.clone(),
            relocation: abandoned.relocation,
            outcome,
        }));
    }

    pub(crate) fn days_being_cleared(&self, database: Database, metric: u32, month: Month) -> Days {
        let mut days = Days::default();
        for job in &self.jobs {
            if let Task::ClearMetric(clearing) = &job.task
                && (clearing.database, clearing.metric) == (database, metric)
            {
                days |= clearing.days.days_of(month);
            }
        }
        days
    }
}
