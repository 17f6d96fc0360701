//! Creates sites, a batch at a time.

use std::sync::Arc;

use bson::{Binary, spec::BinarySubtype};
use itertools::Itertools;
use jiff::tz::TimeZone;

use super::{SiteLimits, SiteLimitsChange};
use crate::{
    Error, Placement, Result, SiteRecord, Store,
    catalog::{Gate, Stage},
    clock,
    cluster::Cluster,
    definitions::Definitions,
    quoted, refuse,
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
        self.tasks.spawn(async move { store.create(sites).await }).await?
    }

    async fn create(self: &Arc<Self>, sites: Vec<NewSite>) -> Result<Vec<Result<SiteRecord>>> {
        let mut drafts = sites.iter().map(|site| self.draft(site)).collect_vec();
        let origin =
            |index: usize| Some(((sites[index].template.as_ref()?, &sites[index].template_items), index));
        let (mut templates, mut items_left) = (Vec::new(), self.limits.max_template_items);
        for ((id, with_items), indexes) in (0..sites.len()).filter_map(origin).into_group_map() {
            match self.template(id, with_items, indexes.len(), &mut items_left).await {
                Ok(template) => templates.push((template, indexes)),
                Err(error) => fail(&mut drafts, &indexes, &error),
            }
        }
        self.assign_keys(&mut drafts).await?;
        self.assign_pools(&mut drafts).await;
        for (template, indexes) in &templates {
            indexes
                .iter()
                .for_each(|index| drafts[*index].iter_mut().for_each(|draft| template.apply_to(draft)));
        }
        self.insert_records(&mut drafts).await?;
        let forming = drafts.iter().flatten().filter(|site| site.stage == Stage::Forming);
        let _kept = self.keep_forming(forming.map(|site| site.key.clone()).collect());
        for (template, indexes) in templates {
            let stored = indexes.iter().flat_map(|index| &drafts[*index]).collect_vec();
            if let Err(error) = self.furnish(&template, &stored).await {
                fail(&mut drafts, &indexes, &error);
            }
        }
        Ok(drafts)
    }

    /// Stores a draft that is neither made from a template nor one of many.
    pub(crate) async fn enrol_one(&self, draft: SiteRecord, dedicated: bool) -> Result<SiteRecord> {
        let mut drafts = vec![Ok(draft)];
        self.assign_keys(&mut drafts).await?;
        if !dedicated {
            self.assign_pools(&mut drafts).await;
        }
        self.insert_records(&mut drafts).await?;
        drafts.remove(0)
    }

    /// A checked record with no definitions, which lacks its key and its pool.
    pub(crate) fn draft(&self, site: &NewSite) -> Result<SiteRecord> {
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
        if site.template.is_none() && !site.template_items.is_empty() {
            refuse!(BadInput, "templateItems needs a template to copy them from.");
        }
        let cluster = site.cluster.as_deref().unwrap_or(Cluster::DEFAULT);
        self.require_cluster(cluster)?;
        Ok(SiteRecord {
            id: id.clone(),
            key: id.clone(),
            version: 1,
            format: 1,
            created_at: clock::date(),
            time_zone,
            user_key: Binary { subtype: BinarySubtype::Generic, bytes: rand::random::<[u8; 32]>().into() },
            placement: Placement { cluster: cluster.to_owned(), pool: None },
            stage: Stage::Serving,
            gate: Gate::Open,
            suspended: false,
            tokens_from: None,
            limits: SiteLimits::default().changed(site.limits)?,
            definitions: Definitions::default(),
            jobs: Vec::new(),
        })
    }
}

fn fail(drafts: &mut [Result<SiteRecord>], indexes: &[usize], error: &Error) {
    for index in indexes {
        if drafts[*index].is_ok() {
            drafts[*index] = Err(error.clone());
        }
    }
}
