//! Creates sites, a batch at a time.

mod records;
mod template;

use std::sync::Arc;

use allot_model::{Definitions, quoted, refuse};
use bson::{Binary, spec::BinarySubtype};
use itertools::Itertools;
use jiff::tz::TimeZone;

use self::records::{assign_keys, assign_pools, insert_records};
use self::template::{copy_template_items, load_template};
use super::remove::keep_forming;
use crate::catalog::{SiteLimits, SiteLimitsChange, SiteRecord, Stage, WriteGate};
use crate::mongo::{Cluster, Placement, clock};
use crate::site::Store;
use crate::{Error, Result};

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

pub async fn create_site(store: &Arc<Store>, site: NewSite) -> Result<SiteRecord> {
    create_sites(store, vec![site]).await?.remove(0)
}

/// Each site is created or refused alone.
pub async fn create_sites(store: &Arc<Store>, sites: Vec<NewSite>) -> Result<Vec<Result<SiteRecord>>> {
    let most = store.limits.max_bulk_items;
    if sites.len() > most {
        refuse!(LimitExceeded, "One call creates at most {most} sites, not {}.", sites.len());
    }
    store.run_to_end(async |store| create(&store, sites).await).await
}

async fn create(store: &Arc<Store>, sites: Vec<NewSite>) -> Result<Vec<Result<SiteRecord>>> {
    let mut drafts = sites.iter().map(|site| draft_site(store, site)).collect_vec();
    let origin =
        |index: usize| Some(((sites[index].template.as_ref()?, &sites[index].template_items), index));
    let (mut templates, mut items_left) = (Vec::new(), store.limits.max_template_items);
    for ((id, with_items), indexes) in (0..sites.len()).filter_map(origin).into_group_map() {
        match load_template(store, id, with_items, indexes.len(), &mut items_left).await {
            Ok(template) => templates.push((template, indexes)),
            Err(error) => fail(&mut drafts, &indexes, &error),
        }
    }
    assign_keys(store, &mut drafts).await?;
    assign_pools(store, &mut drafts).await;
    for (template, indexes) in &templates {
        indexes.iter().for_each(|index| drafts[*index].iter_mut().for_each(|draft| template.apply_to(draft)));
    }
    // A pool from before the upgrade lacks what a site of the newer format takes for granted.
    let upgraded = drafts.iter().flatten().filter(|site| site.format > 1);
    for site in upgraded.unique_by(|site| (&site.placement.cluster, &site.placement.pool)).collect_vec() {
        store.prepare_storage(&store.clusters.storage(&site.placement, &site.key)?).await?;
    }
    insert_records(store, &mut drafts).await?;
    let forming = drafts.iter().flatten().filter(|site| site.stage == Stage::Forming);
    let _kept = keep_forming(store, forming.map(|site| site.key.clone()).collect());
    for (template, indexes) in templates {
        let stored = indexes.iter().flat_map(|index| &drafts[*index]).collect_vec();
        if let Err(error) = copy_template_items(store, &template, &stored).await {
            fail(&mut drafts, &indexes, &error);
        }
    }
    Ok(drafts)
}

/// Stores one new site that has no template.
pub(crate) async fn insert_site(store: &Store, draft: SiteRecord, dedicated: bool) -> Result<SiteRecord> {
    let mut drafts = vec![Ok(draft)];
    assign_keys(store, &mut drafts).await?;
    if !dedicated {
        assign_pools(store, &mut drafts).await;
    }
    insert_records(store, &mut drafts).await?;
    drafts.remove(0)
}

/// A checked record with no definitions, which lacks its key and its pool.
pub(crate) fn draft_site(store: &Store, site: &NewSite) -> Result<SiteRecord> {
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
    store.clusters.require(cluster)?;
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
        gate: WriteGate::Open,
        suspended: false,
        tokens_from: None,
        revocations: Default::default(),
        history_begins: None,
        redefinition: None,
        is_switching: false,
        limits: SiteLimits::default().changed(site.limits)?,
        definitions: Definitions::default(),
        jobs: Vec::new(),
    })
}

fn fail(drafts: &mut [Result<SiteRecord>], indexes: &[usize], error: &Error) {
    for index in indexes {
        if drafts[*index].is_ok() {
            drafts[*index] = Err(error.clone());
        }
    }
}
