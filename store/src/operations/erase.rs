//! `eraseMember`: takes one member out of a site's items, history, messages, receipts and metrics.
//!
//! Erasing twice does no harm, so nothing is staged: a server that takes the job over looks afresh.

use allot_model::{Collection, Database, refuse};
use itertools::Itertools;

use super::runner::as_job;
use crate::Result;
use crate::catalog::{Erasure, SiteRecord, Task, WaitFor};
use crate::items::{Awaited, Partition, Phase, Plan, Preflight, Stepper, Unedited, journal, targets_first};
use crate::metrics::erase_user;
use crate::mongo::clock;
use crate::site::{JobLock, SiteHandle, forget_answers};

/// The member's items in one database, with their collections' keys.
struct Owned {
    database: Database,
    plans: Vec<(String, Plan)>,
    awaited: Awaited,
    count: usize,
}

/// Returns how many items the member owned. It releases the handle.
pub async fn erase_member(
    handle: &SiteHandle,
    member: String,
    keep: &[String],
    dry_run: bool,
) -> Result<u64> {
    handle.require_live_admin("erase members")?;
    if member.is_empty() || member.len() > handle.limits().max_name_bytes {
        refuse!(BadInput, "id is a member's `sub`, of 1 to {} bytes.", handle.limits().max_name_bytes);
    }
    let keep = keep
        .iter()
        .map(|name| handle.site().definitions.collection(name).map(|it| it.key.clone()))
        .try_collect()?;
    let erasure = Erasure { member, keep, by: handle.caller().subject.clone() };
    handle.upgrade("eraseMember").await?;
    as_job(handle, async move |lock| {
        let mut count = 0;
        for database in Database::BOTH {
            let owned = find_owned(&erasure, &lock, database).await;
            count +=
                owned.map_err(|error| error.at(format_args!("In the {database} database")))?.count as u64;
        }
        if dry_run {
            return Ok(count);
        }
        let from = clock::next_second();
        clock::reach_second(from).await;
        let begin = |record: &mut SiteRecord| {
            record.revocations.revoke_member(&erasure.member, from);
            record.enqueue(Task::EraseMember(erasure.clone()))
        };
        let job = lock.update(begin).await?;
        lock.finish(job, || erase(&erasure, &lock)).await.and(Ok(count))
    })
    .await
}

pub(super) async fn erase(erasure: &Erasure, lock: &JobLock) -> Result<()> {
    // The member's own writes end first.
    lock.publish(WaitFor::Everything).await?;
    lock.await_bulk_writes().await?;
    for database in Database::BOTH {
        erase_items(erasure, lock, find_owned(erasure, lock, database).await?).await?;
    }
    let site = lock.current_site().await?;
    journal::forget(lock, &site, &erasure.member).await?;
    forget_answers(lock, &site, &erasure.member).await?;
    erase_user(lock, &erasure.member).await
}

/// Refuses what RESTRICT forbids, and a cascade into what is to be kept.
async fn find_owned(erasure: &Erasure, lock: &JobLock, database: Database) -> Result<Owned> {
    let (site, mut count) = (lock.current_site().await?, 0);
    let collections = &site.view(database).definitions.collections;
    let partition = |key: &str| {
        Result::<_>::Ok(Partition::new(
            lock.store.clone(),
            site.clone(),
            database,
            site.collection_in(database, key)?,
        ))
    };
    let (mut kept, mut removed) = (Vec::new(), Vec::new());
    // Items go before those that they refer to.
    for Collection { key, .. } in
        targets_first(collections.iter().map(AsRef::as_ref).collect()).into_iter().rev()
    {
        let keeps = erasure.keep.contains(key);
        let preflight = partition(key)?.plan_erasure(&erasure.member, keeps).await?;
        count += preflight.items();
        if preflight.items() > 0 {
            (if keeps { &mut kept } else { &mut removed }).push((key.clone(), preflight));
        }
    }
    // Apart, since an item that only loses its owner still depends on what it refers to.
    let (mut plans, mut awaited) = (Vec::new(), Awaited::default());
    for (keys, preflights) in [kept, removed].map(|it| it.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()) {
        let finished;
        (finished, awaited) = Preflight::finish_together(preflights, Unedited::Follow).await?;
        plans.extend(keys.into_iter().zip(finished));
    }
    for (key, plan) in plans.iter().filter(|_| !erasure.keep.is_empty()).collect_vec() {
        for ids in plan.steps(Phase::Remove) {
            partition(key)?.require_kept_stay(&ids, &erasure.member, &erasure.keep).await?;
        }
    }
    // Removals first, so that a kept item whose reference they clear is still known as the member's.
    plans.sort_by_key(|(key, _)| erasure.keep.contains(key));
    Ok(Owned { database, plans, awaited, count })
}

async fn erase_items(
    erasure: &Erasure,
    lock: &JobLock,
    Owned { database, plans, mut awaited, .. }: Owned,
) -> Result<()> {
    let mut stepper = Stepper::new(&lock.store, &lock.current_site().await?.key);
    for ((key, plan), phase) in
        plans.iter().cartesian_product([Phase::Trade, Phase::Put, Phase::Remove]).collect_vec()
    {
        for ids in plan.steps(phase) {
            lock.check()?;
            let work = async |transaction, _| {
                let partition =
                    Partition::within(&lock.store, transaction, database, key, erasure.by.clone())?;
                partition.erase(&erasure.member, erasure.keep.contains(key), &ids, &awaited).await
            };
            stepper.commit(work).await?;
            awaited.written(key, &ids);
        }
    }
    Ok(())
}
