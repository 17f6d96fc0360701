//! Creates sites, a batch at a time.

use std::{sync::Arc, time::Duration};

use bson::{Binary, DateTime, Document, doc, spec::BinarySubtype};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use itertools::Itertools;
use jiff::{Timestamp, tz::TimeZone};
use mongodb::error::ErrorKind;

use super::{SiteLimits, SiteLimitsChange};
use crate::{
    Code, Error, Placement, Result, SiteRecord, Store, catalog::Gate, cluster::Cluster,
    definitions::Definitions, error::mongo_code, quoted, refuse,
};

const MAX_ID_BYTES: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct NewSite {
    pub id: String,
    /// An IANA name; UTC if none.
    pub time_zone: Option<String>,
    /// A site whose definitions the new one starts with.
    pub template: Option<String>,
    /// The template's collections whose live items are copied too.
    pub template_items: Vec<String>,
    pub cluster: Option<String>,
    pub limits: SiteLimitsChange,
}

impl Store {
    pub async fn create_site(self: &Arc<Self>, site: NewSite) -> Result<SiteRecord> {
        self.create_sites(vec![site]).await?.remove(0)
    }

    /// Each site is created or refused alone.
    pub async fn create_sites(self: &Arc<Self>, sites: Vec<NewSite>) -> Result<Vec<Result<SiteRecord>>> {
        let most = self.limits.max_bulk_items;
        if sites.len() > most {
            refuse!(LimitExceeded, "One call creates at most {most} sites, not {}.", sites.len());
        }
        let store = self.clone();
        let create = async move {
            let mut templates = HashMap::default();
            for id in sites.iter().filter_map(|site| site.template.as_deref()).unique().collect_vec() {
                templates.insert(id, store.template(id).await);
            }
            let draft = |site: &NewSite| {
                let template = site.template.as_deref().map(|id| templates[id].clone());
                store.draft(site, template.transpose()?.unwrap_or_default())
            };
            let mut drafts = sites.iter().map(draft).collect_vec();
            store.enrol(&mut drafts).await?;
            Ok(drafts)
        };
        self.tasks.spawn(create).await?
    }

    async fn template(&self, id: &str) -> Result<Definitions> {
        let mut definitions = self.site(id).await.map_err(|error| error.at("template"))?.definitions.clone();
        definitions.collections.iter_mut().for_each(|collection| Arc::make_mut(collection).next = None);
        Ok(definitions)
    }

    /// A checked record, which lacks only its pool.
    fn draft(&self, site: &NewSite, definitions: Definitions) -> Result<SiteRecord> {
        let NewSite { id, .. } = site;
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=MAX_ID_BYTES).contains(&id.len()) || !id.bytes().all(is_legal) {
            refuse!(
                BadInput,
                "{} is not a site's id. Use 1 to {MAX_ID_BYTES} letters, digits, hyphens and underscores.",
                quoted(id)
            );
        }
        let zone = site.time_zone.as_deref().unwrap_or("UTC");
        let Some(time_zone) = TimeZone::get(zone).ok().and_then(|zone| zone.iana_name().map(str::to_owned))
        else {
            refuse!(BadInput, "{} is not a time zone. Use an IANA name, such as Europe/London.", quoted(zone))
        };
        let cluster = site.cluster.as_deref().unwrap_or(Cluster::DEFAULT);
        self.require_cluster(cluster)?;
        Ok(SiteRecord {
            id: id.clone(),
            key: id.clone(),
            version: 1,
            created_at: DateTime::now(),
            time_zone,
            user_key: Binary { subtype: BinarySubtype::Generic, bytes: rand::random::<[u8; 32]>().into() },
            placement: Placement { cluster: cluster.to_owned(), pool: None },
            gate: Gate::Open,
            suspended: false,
            tokens_from: None,
            limits: SiteLimits::default().changed(site.limits)?,
            definitions,
            jobs: Vec::new(),
        })
    }

    /// Gives drafts their keys and pools, and stores them. One that cannot be stored becomes its error.
    async fn enrol(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        // In this order: a site is listed among the removed before its record goes.
        self.refuse_taken_ids(drafts).await?;
        self.succeed_removed_sites(drafts).await?;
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
        self.insert_records(drafts).await
    }

    async fn refuse_taken_ids(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        let sites = self.catalog.sites.clone_with_type::<Document>();
        let found = sites.find(doc! {"_id": {"$in": ids(drafts)}}).projection(doc! {"_id": 1}).await?;
        let found: Vec<_> = found.try_collect().await?;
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
                reach_second(predecessors.tokens_from).await;
                record.key = predecessors.next_key(&record.id);
                record.tokens_from = Some(predecessors.tokens_from.max(Timestamp::now().as_second()));
            }
        }
        Ok(())
    }

    async fn insert_records(&self, drafts: &mut [Result<SiteRecord>]) -> Result<()> {
        let mut sent = drafts.iter_mut().filter(|draft| draft.is_ok()).collect_vec();
        if sent.is_empty() {
            return Ok(());
        }
        let records = sent.iter().flat_map(|draft| draft.as_ref()).collect_vec();
        let Err(error) = self.catalog.sites.insert_many(records).ordered(false).await else { return Ok(()) };
        let refusals = match &*error.kind {
            ErrorKind::InsertMany(many) if many.write_concern_error.is_none() => many.write_errors.clone(),
            _ => None,
        };
        for refusal in refusals.ok_or(error)? {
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

/// Waits, for a second at most, until tokens that are issued have this `iat`.
async fn reach_second(second: i64) {
    let remaining = (second * 1000 - Timestamp::now().as_millisecond()).clamp(0, 1000);
    if remaining > 0 {
        tokio::time::sleep(Duration::from_millis(remaining.unsigned_abs())).await;
    }
}

fn ids(drafts: &[Result<SiteRecord>]) -> Vec<&str> {
    drafts.iter().flatten().map(|record| record.id.as_str()).collect()
}

fn already_exists(id: &str) -> Error {
    Code::AlreadyExists.because(format!("There is a site {} already.", quoted(id)))
}
