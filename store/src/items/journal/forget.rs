//! Takes one member out of a site's history and waiting messages.

use bson::doc;

use crate::Result;
use crate::mongo::DataKind;
use crate::site::{JobLock, Site};

pub(crate) async fn forget(lock: &JobLock, site: &Site, member: &str) -> Result<()> {
    let (history, outbox) = (&site.storage[DataKind::History], &site.storage[DataKind::Outbox]);
    let of_site = |filter: bson::Document| doc! {"$and": [DataKind::range(&site.key), filter]};
    let absent = doc! {"item": member, "was": {"$exists": false}};
    lock.delete_all(history, of_site(doc! {"$or": [{"was._owner": member}, absent]})).await?;
    let anonymous = |batch| history.update_many(batch, doc! {"$unset": {"by": true}});
    lock.in_batches(history, of_site(doc! {"by": member}), anonymous).await?;

    // A receiver must still learn of an item that is gone.
    let id_alone = |batch| {
        outbox.update_many(
            batch,
            vec![doc! {"$set": {"old": {"$mergeObjects": {"_id": "$old._id"}}, "isForgotten": true}}],
        )
    };
    lock.in_batches(outbox, of_site(doc! {"old._owner": member, "new": null}), id_alone).await?;
    lock.delete_all(outbox, of_site(doc! {"$or": [{"old._owner": member}, {"new._owner": member}]})).await
}
