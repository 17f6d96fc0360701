//! Takes some days out of a metric: their figures, their waiting events, and the memory of their ids.

use std::collections::HashMap;

use bson::{Document, doc};
use futures::TryStreamExt;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{
    calendar::{DayRange, Days, Month},
    inbox,
    layout::{Contents, MetricPrefix, MonthKey, Sheet, Split, Stamp, within},
};
use crate::{
    Database, Result, Visit,
    catalog::{Awaited, Gate},
    jobs::{Lock, Task},
    shelf::Shelf,
};

/// Reads leave the days out from when it is owed, so nobody sees it half done.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Clearing {
    database: Database,
    metric: u32,
    days: DayRange,
}

impl Visit {
    /// Whether there is such a metric. It ends the visit.
    pub async fn clear_metric(&self, name: &str, from: Date, to: Date) -> Result<bool> {
        self.require_admin("clear metrics")?;
        let days = DayRange::new(Some(from), Some(to), None, to)?;
        let Some(metric) = self.site().definitions.metrics.get(name) else { return Ok(false) };
        let clearing = Clearing { database: self.caller().database, metric: metric.key, days };
        self.upgrade("clearMetric").await?;
        self.as_job(async move |lock| {
            let job = lock.amend(|record| Ok(record.owe(Task::ClearMetric(clearing.clone())))).await?;
            lock.finish(job, || clearing.run(&lock)).await?;
            lock.publish(Awaited::Everything).await.map(|_| true)
        })
        .await
    }

    pub(super) fn days_being_cleared(&self, metric: u32, month: Month) -> Days {
        let mut days = Days::default();
        for job in &self.site().jobs {
            if let Task::ClearMetric(clearing) = &job.task
                && (clearing.database, clearing.metric) == (self.caller().database, metric)
            {
                days |= clearing.days.days_of(month);
            }
        }
        days
    }
}

impl Clearing {
    /// Folds wait meanwhile, so no event passes from the inbox to a split that is already done.
    pub(crate) async fn run(&self, lock: &Lock) -> Result<()> {
        let set_gate = async |gate| {
            lock.amend(|record| {
                record.gate = gate;
                Ok(())
            })
            .await
        };
        set_gate(Gate::NoFolds).await?;
        lock.publish(Awaited::Everything).await?;
        let site = lock.current_site().await?;
        let metric = MetricPrefix::new(&site.key, self.database, self.metric);
        // Only the last fold of a server that was cut off can come between, and so call for another round.
        while !(self.strip_parcels(lock, &site.home.inbox, &metric).await?
            && self.clear_months(lock, &site.home.splits, &metric).await?)
        {}
        self.forget_ids(lock, &site.home.inbox, &metric).await?;
        set_gate(Gate::Open).await
    }

    /// False if a parcel changed under it.
    async fn strip_parcels(&self, lock: &Lock, shelf: &Shelf, metric: &MetricPrefix) -> Result<bool> {
        let waiting = shelf.find(inbox::pending(std::slice::from_ref(metric))).hint(inbox::pending_index());
        let (mut waiting, mut is_done) = (waiting.await?, true);
        while let Some(stored) = waiting.try_next().await? {
            lock.check()?;
            let (id, mut parcel) = (stored.get_str("_id")?, inbox::parcel(&stored)?);
            let is_cleared = |day: i32| inbox::covers(self.days.ordinals(), day);
            let removed = parcel.events.extract_if(.., |event| is_cleared(event.moment.ordinal())).count();
            // A fold may have taken some of a batch's events already.
            if removed == 0 && !inbox::touches(&stored, self.days) {
                continue;
            }
            // A parcel only ever shrinks.
            let size = stored.get_binary("parcel")?.bytes.len() as i64;
            let unchanged = doc! {"_id": id, "$expr": {"$eq": [{"$binarySize": "$parcel"}, size]}};
            let mut update =
                if parcel.events.is_empty() { inbox::emptied() } else { inbox::reduced_to(&parcel)? };
            update.extend(inbox::mark_cleared(self.days));
            is_done &= match parcel.events.is_empty() && inbox::can_forget(&stored, self.days) {
                true => shelf.delete_one(unchanged).await?.deleted_count == 1,
                false => shelf.update_one(unchanged, update).await?.matched_count == 1,
            };
        }
        Ok(is_done)
    }

    /// The id of a batch that reaches into other days must stay, and so is marked.
    async fn forget_ids(&self, lock: &Lock, shelf: &Shelf, metric: &MetricPrefix) -> Result<()> {
        let folded = |days: Document| {
            let mut filter = doc! {"_id": within(metric.ids("")), "folded": {"$exists": true}};
            filter.extend(days);
            filter
        };
        lock.delete_all(shelf, folded(inbox::forgettable(self.days))).await?;
        shelf.update_many(folded(inbox::touching(self.days)), inbox::mark_cleared(self.days)).await?;
        Ok(())
    }

    /// False if a split changed under it.
    async fn clear_months(&self, lock: &Lock, splits: &Shelf, metric: &MetricPrefix) -> Result<bool> {
        let stamps =
            splits.find(doc! {"_id": within(metric.ids(""))}).projection(doc! {"born": 1, "version": 1});
        let (mut stamps, mut months) = (stamps.await?, HashMap::<Month, Vec<(String, Stamp)>>::new());
        while let Some(stored) = stamps.try_next().await? {
            let id = stored.get_str("_id")?;
            if let Some(key) = MonthKey::of_id(id).filter(|key| !self.days.days_of(key.month).is_empty()) {
                months.entry(key.month).or_default().push((id.to_owned(), Stamp::read(&stored)?));
            }
        }
        let mut is_done = true;
        for (month, stored) in months {
            let head = MonthKey { metric: metric.clone(), sheet: Sheet::TOTALS, month }.id(Split::TOTALS);
            is_done &= clear_month(lock, splits, &head, stored, self.days.days_of(month)).await?;
        }
        Ok(is_done)
    }
}

async fn clear_month(
    lock: &Lock,
    splits: &Shelf,
    head_id: &str,
    mut stored: Vec<(String, Stamp)>,
    days: Days,
) -> Result<bool> {
    let unchanged = |id: &str, stamp: Stamp| doc! {"_id": id, "born": stamp.born, "version": stamp.version};
    let head = splits.find_one(doc! {"_id": head_id}).await?;
    let head = head.map(|head| Result::<_>::Ok((Stamp::read(&head)?, Contents::read(&head)?))).transpose()?;
    let staying = head.filter(|(_, contents)| !contents.days().without(days).is_empty());
    // A month ends with its head. One that stays gets its new version last, so that readers then fetch all that changed.
    stored.sort_by_key(|(id, _)| (id == head_id) == staying.is_some());
    let next = staying.map(|(stamp, _)| Stamp::after(Some(stamp)));
    for (id, stamp) in stored {
        lock.check()?;
        let is_done = match next.filter(|next| next.born == stamp.born) {
            None => splits.delete_one(unchanged(&id, stamp)).await?.deleted_count == 1,
            Some(next) => {
                let Some(split) = splits.find_one(unchanged(&id, stamp)).await? else { return Ok(false) };
                let clear = move || {
                    let contents = Contents::read(&split)?;
                    (!contents.days().within(days).is_empty())
                        .then(|| contents.without(days, next))
                        .transpose()
                };
                match tokio::task::spawn_blocking(clear).await?? {
                    Some(cleared) => {
                        splits.replace_one(unchanged(&id, stamp), cleared).await?.matched_count == 1
                    }
                    None => true,
                }
            }
        };
        if !is_done {
            return Ok(false);
        }
    }
    Ok(true)
}
