//! Takes some days out of a metric: their figures, their waiting events, and the memory of their ids.

use std::collections::HashMap;

use allot_model::{Days, Month, TrafficMetric};
use bson::{Document, doc};
use futures::TryStreamExt;

use super::layout::{Contents, MetricPrefix, MonthKey, Parcel, Sheet, Split, Stamp, within};
use super::{files, inbox, inbox::Kinds, traffic};
use crate::catalog::{Clearing, WaitFor, WriteGate};
use crate::mongo::{DataKind, PhysicalCollection};
use crate::site::JobLock;
use crate::{Result, task};

/// Folds wait meanwhile, so no event passes from the inbox to a split that is already done.
pub(crate) async fn clear_days(clearing: &Clearing, lock: &JobLock) -> Result<()> {
    lock.update(|record| record.gate = WriteGate::NoFolds).await?;
    lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    let metric = MetricPrefix::new(&site.key, clearing.database, clearing.metric);
    files::note_clearing(&site, clearing).await?;
    let of_visits =
        site.definitions.traffic_metric(TrafficMetric::Visits).is_some_and(|it| it.key == clearing.metric);
    let days = clearing.days.ordinals();
    traffic::settle(lock, clearing.database, &|visit| {
        of_visits && inbox::covers(days, visit.moment.ordinal())
    })
    .await?;
    // A server that lost its lease may still finish one fold meanwhile. Then this goes round again.
    while !(strip_parcels(clearing, lock, &site.storage[DataKind::Inbox], &metric).await?
        && clear_months(clearing, lock, &site.storage[DataKind::Splits], &metric).await?)
    {}
    forget_ids(clearing, lock, &site.storage[DataKind::Inbox], &metric).await?;
    lock.update(|record| record.gate = WriteGate::Open).await
}

/// False if a parcel changed under it.
async fn strip_parcels(
    clearing: &Clearing,
    lock: &JobLock,
    physical: &PhysicalCollection,
    metric: &MetricPrefix,
) -> Result<bool> {
    let waiting = physical
        .find(inbox::pending(std::slice::from_ref(metric), Kinds::PARCELS))
        .hint(inbox::pending_index());
    let (mut waiting, mut is_done) = (waiting.await?, true);
    while let Some(stored) = waiting.try_next().await? {
        lock.check()?;
        let mut parcel: Parcel = inbox::unpack(&stored)?;
        let is_cleared = |day: i32| inbox::covers(clearing.days.ordinals(), day);
        let removed = parcel.events.extract_if(.., |event| is_cleared(event.moment.ordinal())).count();
        // A fold may have taken some of a batch's events already.
        if removed == 0 && !inbox::touches(&stored, clearing.days) {
            continue;
        }
        let unchanged = inbox::unchanged(&stored)?;
        let mut update =
            if parcel.events.is_empty() { inbox::emptied() } else { inbox::reduced_to(&parcel)? };
        update.extend(inbox::mark_cleared(clearing.days));
        is_done &= match parcel.events.is_empty() && inbox::can_forget(&stored, clearing.days) {
            true => physical.delete_one(unchanged).await?.deleted_count == 1,
            false => physical.update_one(unchanged, update).await?.matched_count == 1,
        };
    }
    Ok(is_done)
}

/// Forgets the ids of the cleared days' events. The id of a batch that also had other days is kept, and marked with
/// these.
async fn forget_ids(
    clearing: &Clearing,
    lock: &JobLock,
    physical: &PhysicalCollection,
    metric: &MetricPrefix,
) -> Result<()> {
    let folded = |days: Document| {
        let mut filter = doc! {"_id": within(metric.ids("")), "folded": {"$exists": true}};
        filter.extend(days);
        filter
    };
    lock.delete_all(physical, folded(inbox::forgettable(clearing.days))).await?;
    physical.update_many(folded(inbox::touching(clearing.days)), inbox::mark_cleared(clearing.days)).await?;
    Ok(())
}

/// False if a split changed under it.
async fn clear_months(
    clearing: &Clearing,
    lock: &JobLock,
    splits: &PhysicalCollection,
    metric: &MetricPrefix,
) -> Result<bool> {
    let stamps = splits.find(doc! {"_id": within(metric.ids(""))}).projection(doc! {"born": 1, "version": 1});
    let (mut stamps, mut months) = (stamps.await?, HashMap::<Month, Vec<(String, Stamp)>>::new());
    while let Some(stored) = stamps.try_next().await? {
        let id = stored.get_str("_id")?;
        if let Some(key) = MonthKey::of_id(id).filter(|key| !clearing.days.days_of(key.month).is_empty()) {
            months.entry(key.month).or_default().push((id.to_owned(), Stamp::read(&stored)?));
        }
    }
    let mut is_done = true;
    for (month, stored) in months {
        let head = MonthKey { metric: metric.clone(), sheet: Sheet::TOTALS, month }.id(Split::TOTALS);
        is_done &= clear_month(lock, splits, &head, stored, clearing.days.days_of(month)).await?;
    }
    Ok(is_done)
}

async fn clear_month(
    lock: &JobLock,
    splits: &PhysicalCollection,
    head_id: &str,
    mut stored: Vec<(String, Stamp)>,
    days: Days,
) -> Result<bool> {
    let unchanged = |id: &str, stamp: Stamp| doc! {"_id": id, "born": stamp.born, "version": stamp.version};
    let head = splits.find_one(doc! {"_id": head_id}).await?;
    let head = head.map(|head| Result::<_>::Ok((Stamp::read(&head)?, Contents::read(&head)?))).transpose()?;
    let staying = head.filter(|(_, contents)| !contents.days().without(days).is_empty());
    // If the month goes, its head is deleted first, so readers see none of it. If it stays, its head gets its new
    // version last, so readers then fetch all that changed.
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
                match task::spawn_blocking(clear).await?? {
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
