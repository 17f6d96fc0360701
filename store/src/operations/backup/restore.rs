//! Makes a new site from a backup, or puts a backup in the place of a site. Callers see nothing of it until the last byte
//! has been checked.

use std::sync::Arc;

use allot_model::refuse;
use bson::DateTime;
use tokio::io::AsyncRead;

use super::contents::Backup;
use crate::Result;
use crate::catalog::{SiteRecord, Stage, Task, WaitFor, already_exists};
use crate::operations::create::{NewSite, draft_site, insert_site};
use crate::operations::runner::{lock_changes, run_due_jobs};
use crate::site::Store;

/// The site gets the kind of storage that it had, on `cluster`. Run this to its end, in a task of its own.
pub async fn restore(
    store: &Arc<Store>,
    id: String,
    cluster: Option<String>,
    input: impl AsyncRead + Unpin,
) -> Result<SiteRecord> {
    let mut draft = draft_site(store, &NewSite { id, cluster, ..NewSite::default() })?;
    if store.catalog.find_site(&draft.id).await?.is_some() {
        return Err(already_exists(&draft.id));
    }
    let backup = Backup::open(store, input).await?;
    (draft.format, draft.limits) = (backup.site.format, backup.site.limits);
    // The deadline is in the past, so if this server dies, the next to take the lock removes the half-made site.
    draft.begin_forming(DateTime::from_millis(0));
    let lock = lock_changes(store, &draft.id).await?;
    let site = insert_site(store, draft, backup.site.dedicated).await?;
    let fill = async {
        let contents = backup.write_to(&lock, &site.key, &site.placement).await?;
        lock.amend(|record| {
            if record.stage != Stage::Forming {
                refuse!(Conflict, "The site was removed while it was being restored.");
            }
            record.stage = Stage::Serving;
            contents.put_into(record);
            Ok(record.clone())
        })
        .await
    };
    let outcome = fill.await;
    if outcome.is_err() {
        _ = run_due_jobs(&lock).await;
    }
    outcome
}

/// The backup is written beside the site, under a new key, and the site then takes that key. It keeps its place, its
/// limits and its tokens. Run this to its end, in a task of its own.
pub async fn restore_in_place(
    store: &Arc<Store>,
    id: &str,
    input: impl AsyncRead + Unpin,
) -> Result<SiteRecord> {
    store.upgrade(&store.catalog.existing_site(id).await?, "A restore in place").await?;
    let (backup, lock) = (Backup::open(store, input).await?, lock_changes(store, id).await?);
    let site = store.catalog.existing_site(id).await?;
    let (key, place) = (store.catalog.reserve_key(&site).await?, &site.placement);
    let require_as_it_was = |record: &SiteRecord| {
        if record.stage != Stage::Serving || record.key != site.key || record.places().count() > 1 {
            refuse!(
                Conflict,
                "The site is being moved or removed, and was not restored. Try again when that has ended."
            );
        }
        Result::<()>::Ok(())
    };
    let discard = |key: &str| Task::Discard { key: key.to_owned(), place: place.clone() };
    lock.amend(|record| require_as_it_was(record).map(|()| record.enqueue(discard(&key)))).await?;
    let replace = async {
        let contents = backup.write_to(&lock, &key, place).await?;
        let switch = |record: &mut SiteRecord| {
            require_as_it_was(record)?;
            contents.put_into(record);
            if place.pool.is_some() {
                record.definitions.require_fit_for_pool(&store.limits)?;
            }
            record.key.clone_from(&key);
            record.enqueue(discard(&site.key));
            Ok(record.clone())
        };
        let restored = lock.amend(switch).await?;
        lock.publish(WaitFor::Everything).await.and(Ok(restored))
    };
    let outcome = replace.await;
    _ = run_due_jobs(&lock).await;
    outcome
}
