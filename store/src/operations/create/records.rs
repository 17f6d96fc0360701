//! Gives checked drafts of sites their keys and pools, and stores them. A draft that fails becomes its error.

use std::time::{Duration, Instant};

use bson::{Document, doc};
use foldhash::HashSet;
use futures::TryStreamExt;
use itertools::Itertools;

use crate::catalog::{SiteRecord, already_exists};
use crate::mongo::{clock, mongo_code, refused_inserts};
use crate::operations::remove::FORMING_TERM;
use crate::site::Store;
use crate::{Error, Result};

pub(super) async fn assign_keys(store: &Store, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
    // In this order: a site is listed among the removed before its record goes.
    refuse_taken_ids(store, drafts).await?;
    continue_after_removed(store, drafts).await
}

pub(super) async fn assign_pools(store: &Store, drafts: &mut [Result<SiteRecord>]) {
    let on_cluster = |draft: &&mut Result<SiteRecord>| Some(draft.as_ref().ok()?.placement.cluster.clone());
    for (cluster, drafts) in drafts.iter_mut().into_group_map_by(on_cluster) {
        let Some(cluster) = cluster else { continue };
        match store.pools.allocate(&cluster, drafts.len()).await {
            Ok(places) => {
                drafts.into_iter().flatten().zip(places).for_each(|(draft, to)| draft.placement = to)
            }
            Err(error) => drafts.into_iter().for_each(|draft| *draft = Err(error.clone())),
        }
    }
}

/// An id whose site is being created or removed is soon either taken or free, so this waits for that.
async fn refuse_taken_ids(store: &Store, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
    let (sites, began) = (store.catalog.sites.clone_with_type::<Document>(), Instant::now());
    let wanted = doc! {"_id": {"$in": ids(drafts)}};
    let found = loop {
        let find = || sites.find(wanted.clone()).projection(doc! {"stage": 1});
        let found: Vec<_> = store.catalog.cluster.read(find).await?.try_collect().await?;
        if began.elapsed() > 3 * FORMING_TERM || found.iter().all(|site| !site.contains_key("stage")) {
            break found;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    let mut taken: HashSet<_> =
        found.iter().map(|site| site.get_str("_id").map(String::from)).try_collect()?;
    for draft in drafts {
        if let Ok(record) = draft
            && !taken.insert(record.id.clone())
        {
            *draft = Err(already_exists(&record.id));
        }
    }
    Ok(())
}

async fn continue_after_removed(store: &Store, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
    let predecessors = store.catalog.predecessors(&ids(drafts)).await?;
    for (record, predecessors) in drafts.iter_mut().flatten().zip(predecessors) {
        if let Some(predecessors) = predecessors {
            clock::reach_second(predecessors.tokens_from.unwrap_or(0)).await;
            record.key = predecessors.next_key(&record.id);
            record.tokens_from = predecessors.tokens_from.map(|from| from.max(clock::now().as_second()));
        }
    }
    Ok(())
}

pub(super) async fn insert_records(store: &Store, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
    let mut sent = drafts.iter_mut().filter(|draft| draft.is_ok()).collect_vec();
    if sent.is_empty() {
        return Ok(());
    }
    let records: Vec<_> =
        sent.iter().flat_map(|draft| draft.as_ref()).map(SiteRecord::stored).try_collect()?;
    let sites = store.catalog.sites.clone_with_type::<bson::RawDocumentBuf>();
    for refusal in refused_inserts(sites.insert_many(records).ordered(false).await)? {
        let Ok(record) = &sent[refusal.index] else { continue };
        store.pools.count_into(&record.placement, -1).await?;
        *sent[refusal.index] = Err(match refusal.code {
            mongo_code::DUPLICATE_KEY => already_exists(&record.id),
            _ => Error::internal(refusal.message),
        });
    }
    Ok(())
}

fn ids(drafts: &[Result<SiteRecord>]) -> Vec<&str> {
    drafts.iter().flatten().map(|record| record.id.as_str()).collect()
}
