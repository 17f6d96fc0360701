//! Takes one user out of all of a site's metrics. Their events stay in the counts and sums, as events with no user.

use allot_model::Database;
use bson::{Binary, RawDocumentBuf, doc, spec::BinarySubtype};
use futures::TryStreamExt;
use itertools::Itertools;

use super::layout::{
    MetricPrefix, MonthKey, Parcel, Sheet, Split, Stamp, UserHash, UserHasher, Users, within,
};
use super::{inbox, inbox::Kinds, traffic};
use crate::Result;
use crate::catalog::{WaitFor, WriteGate};
use crate::mongo::DataKind;
use crate::site::{JobLock, Site, Transaction};

/// Folds wait meanwhile, so no event passes from the inbox to a split that is already done.
pub(crate) async fn erase_user(lock: &JobLock, user: &str) -> Result<()> {
    lock.update(|record| record.gate = WriteGate::NoFolds).await?;
    lock.publish(WaitFor::Everything).await?;
    let site = lock.current_site().await?;
    let user = UserHasher::new(&site.user_key.bytes).hash(user);
    for database in Database::BOTH {
        traffic::settle(lock, database, &|visit| visit.user == user).await?;
    }
    for (metric, database) in site.definitions.metrics.iter().cartesian_product(Database::BOTH).collect_vec()
    {
        let metric = MetricPrefix::new(&site.key, database, metric.key);
        // A server that lost its lease may still finish one fold meanwhile. Then this goes round again.
        while !erase_from_inbox(&site, &metric, user).await? {}
        let of_split = doc! {"_id": within(metric.ids("u"))};
        let ids: Vec<_> = site.storage[DataKind::Splits]
            .find(of_split)
            .projection(doc! {"_id": 1})
            .await?
            .try_collect()
            .await?;
        for id in ids
            .iter()
            .filter_map(|it| it.get_str("_id").ok())
            .filter(|id| Split::of_id(id) == Some(user.split()))
            .collect_vec()
        {
            lock.check()?;
            Transaction::try_once(site.clone(), |transaction| erase_from_split(transaction, id, user))
                .await?;
        }
    }
    lock.update(|record| record.gate = WriteGate::Open).await
}

/// False if a parcel changed under it.
async fn erase_from_inbox(site: &Site, metric: &MetricPrefix, user: UserHash) -> Result<bool> {
    let physical = &site.storage[DataKind::Inbox];
    let mut waiting = physical
        .find(inbox::pending(std::slice::from_ref(metric), Kinds::PARCELS))
        .hint(inbox::pending_index())
        .await?;
    let mut is_done = true;
    while let Some(stored) = waiting.try_next().await? {
        let mut parcel: Parcel = inbox::unpack(&stored)?;
        if parcel.events.iter_mut().filter_map(|event| event.user.take_if(|it| *it == user)).count() > 0 {
            is_done &= physical
                .update_one(inbox::unchanged(&stored)?, inbox::reduced_to(&parcel)?)
                .await?
                .matched_count
                == 1;
        }
    }
    Ok(is_done)
}

/// The split and its month's head get a new version, so that readers fetch it again.
async fn erase_from_split(transaction: Transaction, id: &str, user: UserHash) -> Result<()> {
    let (splits, mut session) = (&transaction.site().storage[DataKind::Splits], transaction.session().await?);
    let Some(month) = MonthKey::of_id(id) else { return Ok(()) };
    let (head, part) =
        (MonthKey { sheet: Sheet::TOTALS, ..month }.id(Split::TOTALS), format!("u{}", user.part()));
    let mut read = async |id: &str| -> Result<Option<RawDocumentBuf>> {
        let projection = doc! {"born": 1, "version": 1, &part: 1};
        Ok(splits.find_one(doc! {"_id": id}).projection(projection).session(&mut *session).await?)
    };
    let Some(split) = read(id).await? else { return Ok(()) };
    let Some(bytes) =
        split.get_binary(&part).ok().and_then(|packed| Users::packed_without(packed.bytes, user))
    else {
        return Ok(());
    };
    let version = Stamp::after(read(&head).await?.map(|head| Stamp::read(&head)).transpose()?).version;
    let without = doc! {&part: Binary { subtype: BinarySubtype::Generic, bytes }, "version": version};
    for (id, fields) in [(id, without), (&head, doc! {"version": version})] {
        splits.update_one(doc! {"_id": id}, doc! {"$set": fields}).session(&mut *session).await?;
    }
    Ok(())
}
