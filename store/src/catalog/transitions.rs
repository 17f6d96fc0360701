//! Changes to a site's record that enqueue jobs, and what its jobs say about the site.

use std::sync::Arc;

use allot_model::{Collection, Database, Days, Month};
use bson::DateTime;
use itertools::Itertools;

use super::jobs::{Move, OldCopy, Removal, Task};
use super::record::{SiteRecord, Stage, WriteGate};
use super::relocations::RelocationState;
use crate::mongo::{Placement, clock};

impl SiteRecord {
    /// Makes `new` the definition that callers see, and enqueues the removal of the values and indexes that only `old`
    /// used.
    pub(crate) fn show(&mut self, mut new: Collection, old: &Collection) -> Arc<Collection> {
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
        self.definitions.put(new)
    }

    /// Goes back to the definition that callers still see, if a change to it is under way.
    pub(crate) fn undo_change(&mut self, key: &str) {
        if let Ok(current) = self.collection_by_key(key) {
            self.show(Collection { next: None, ..(*current).clone() }, &current);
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
            (self.stage, self.gate, self.jobs) = (Stage::Removed, WriteGate::Open, Vec::new());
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
