//! Gives checked drafts of sites their keys and pools, and stores them. A draft that fails becomes its error.

use std::time::{Duration, Instant};

use bson::{Document, doc};
use foldhash::HashSet;
use futures::TryStreamExt;
use itertools::Itertools;

use super::{access::reach_second, remove::FORMING_TERM};
use crate::{
    Code, Error, Result, SiteRecord, Store, clock,
    error::{mongo_code, refused_inserts},
    quoted,
};

impl Store {
    pub(super) async fn assign_keys(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        // In this order: a site is listed among the removed before its record goes.
        self.refuse_taken_ids(drafts).await?;
        self.succeed_removed_sites(drafts).await
    }

    pub(super) async fn assign_pools(&self, drafts: &mut [Result<SiteRecord>]) {
        let on_cluster =
            |draft: &&mut Result<SiteRecord>| Some(draft.as_ref().ok()?.placement.cluster.clone());
        for (cluster, drafts) in drafts.iter_mut().into_group_map_by(on_cluster) {
            let Some(cluster) = cluster else { continue };
            match self.allocate(&cluster, drafts.len()).await {
                Ok(places) => {
                    drafts.into_iter().flatten().zip(places).for_each(|(draft, to)| draft.placement = to)
                }
                Err(error) => drafts.into_iter().for_each(|draft| *draft = Err(error.clone())),
            }
        }
    }

    /// An id whose site is being created or removed is soon either taken or free, so this waits for that.
    async fn refuse_taken_ids(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        let (sites, began) = (self.catalog.sites.clone_with_type::<Document>(), Instant::now());
        let wanted = doc! {"_id": {"$in": ids(drafts)}};
        let found = loop {
            let find = || sites.find(wanted.clone()).projection(doc! {"stage": 1});
            let found: Vec<_> = self.catalog.cluster.read(find).await?.try_collect().await?;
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

    async fn succeed_removed_sites(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        let predecessors = self.predecessors(&ids(drafts)).await?;
        for (record, predecessors) in drafts.iter_mut().flatten().zip(predecessors) {
            if let Some(predecessors) = predecessors {
                reach_second(predecessors.tokens_from.unwrap_or(0)).await;
                record.key = predecessors.next_key(&record.id);
                record.tokens_from = predecessors.tokens_from.map(|from| from.max(clock::now().as_second()));
            }
        }
        Ok(())
    }

    pub(super) async fn insert_records(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        let mut sent = drafts.iter_mut().filter(|draft| draft.is_ok()).collect_vec();
        if sent.is_empty() {
            return Ok(());
        }
        let records: Vec<_> =
            sent.iter().flat_map(|draft| draft.as_ref()).map(SiteRecord::stored).try_collect()?;
        let sites = self.catalog.sites.clone_with_type::<bson::RawDocumentBuf>();
        for refusal in refused_inserts(sites.insert_many(records).ordered(false).await)? {
            let Ok(record) = &sent[refusal.index] else { continue };
            self.count_into(&record.placement, -1).await?;
            *sent[refusal.index] = Err(match refusal.code {
                mongo_code::DUPLICATE_KEY => already_exists(&record.id),
                _ => Error::internal(refusal.message),
            });
        }
        Ok(())
    }
}

fn ids(drafts: &[Result<SiteRecord>]) -> Vec<&str> {
    drafts.iter().flatten().map(|record| record.id.as_str()).collect()
}

pub(crate) fn already_exists(id: &str) -> Error {
    Code::AlreadyExists.because(format!("There is a site {} already.", quoted(id)))
}
