//! Starts new sites with another site's definitions, and with some of its items.

use std::{sync::Arc, time::Duration};

use allot_model::{Collection, Column, Database, Definitions, TemplateLink, refuse};
use bson::{RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::options::ReadConcern;

use crate::catalog::{SiteRecord, Stage, Task};
use crate::mongo::{DataKind, Part, clock};
use crate::operations::remove::FORMING_TERM;
use crate::site::{Site, Store};
use crate::{Result, error};

/// The most bytes of copied items that are held in memory at once.
const INSERT_BYTES: usize = 8 << 20;

/// A site to start from, and which of its collections' items to copy.
pub(super) struct Template {
    site: Arc<Site>,
    definitions: Definitions,
    /// None while an older server runs, which would drop it.
    link: Option<TemplateLink>,
    filled: Vec<Arc<Collection>>,
}

/// `sites` is how many are going to be made from it. Their items are taken from the call's `items_left`.
pub(super) async fn load_template(
    store: &Arc<Store>,
    id: &str,
    with_items: &[String],
    sites: usize,
    items_left: &mut u64,
) -> Result<Template> {
    let site = store.site(id).await.map_err(|error| error.at("template"))?;
    let definitions = site.as_template()?;
    definitions.require_fit_for_pool(&store.limits).map_err(|error| error.at("template"))?;
    let filled = with_items.iter().unique().map(|name| definitions.collection(name).cloned());
    let filled: Vec<_> = filled.try_collect().map_err(|error| error.at("templateItems"))?;
    require_targets_copied(&site, &filled).await?;
    let (most, mut items) = (store.limits.max_template_items, 0);
    for part in filled.iter().map(|collection| live_items(collection)).collect_vec() {
        let physical = part.physical(&site.storage);
        items += physical.count_documents(part.range(&site.key)).limit(most + 1).await?;
    }
    if items * sites as u64 > *items_left {
        refuse!(
            LimitExceeded,
            "One call copies at most {most} items from a template. Create fewer sites at a time."
        );
    }
    *items_left -= items * sites as u64;
    let link = match store.catalog.is_upgraded().await? {
        true => Some(store.catalog.store_base(&site, &definitions).await?),
        false => None,
    };
    Ok(Template { site, definitions, link, filled })
}

/// A reference with an `onRemove` must name an item in the new site too.
async fn require_targets_copied(site: &Site, filled: &[Arc<Collection>]) -> Result<()> {
    for collection in filled {
        let left_out =
            collection.tied_fields().filter(|(_, target)| filled.iter().all(|it| it.name != *target));
        for (field, target) in left_out.collect_vec() {
            let (part, path) = (live_items(collection), Column::of(field).path());
            let mut referring = part.range(&site.key);
            referring.insert(path, doc! {"$type": "string"});
            if part.physical(&site.storage).count_documents(referring).limit(1).await? > 0 {
                let (collection, field) = (&collection.name, &field.name);
                refuse!(
                    BadInput,
                    "templateItems: {collection}.{field} must name items of {target}. Add {target}."
                );
            }
        }
    }
    Ok(())
}

/// Copies the template's items to the new sites, and then lets callers see those sites.
pub(super) async fn copy_template_items(
    store: &Arc<Store>,
    template: &Template,
    sites: &[&SiteRecord],
) -> Result<()> {
    if template.filled.is_empty() || sites.is_empty() {
        return Ok(());
    }
    let source = &template.site;
    let mut snapshot = source.storage.cluster.snapshot(&source.storage[DataKind::Inbox]).await?;
    for part in template.filled.iter().map(|collection| live_items(collection)).collect_vec() {
        let physical = part.physical(&source.storage);
        let query = physical.find(part.range(&source.key)).read_concern(ReadConcern::snapshot());
        let mut cursor = query.session(&mut snapshot).await?;
        let (mut items, mut bytes) = (Vec::new(), 0);
        while cursor.advance(&mut snapshot).await? {
            bytes += cursor.current().as_bytes().len();
            items.push(cursor.current().to_owned());
            if bytes * sites.len() > INSERT_BYTES {
                insert_copies(store, &part, &std::mem::take(&mut items), sites).await?;
                bytes = 0;
            }
        }
        insert_copies(store, &part, &items, sites).await?;
    }
    // A site that moved meanwhile may have been read while it was being erased.
    if store.site(&source.id).await?.placement != source.placement {
        refuse!(Conflict, "The template was moved while its items were copied. Try again.");
    }
    // Not by version, which also rises when the removal of an earlier site with the same id ends.
    let (ids, keys): (Vec<_>, Vec<_>) =
        sites.iter().map(|site| (site.id.as_str(), site.key.as_str())).unzip();
    let forming =
        doc! {"_id": {"$in": ids}, "key": {"$in": keys}, "stage": bson::serialize_to_bson(&Stage::Forming)?};
    let serve = doc! {"$unset": {"stage": true}, "$pull": {"jobs": {"task.kind": "remove"}}, "$inc": {"version": 1_i64}};
    if store.catalog.sites.update_many(forming, serve).await?.modified_count < sites.len() as u64 {
        return Err(error!(Unavailable, "Some of the sites were removed before they had their items."));
    }
    Ok(())
}

/// Gives each site a copy of some items.
async fn insert_copies(
    store: &Store,
    part: &Part,
    items: &[RawDocumentBuf],
    sites: &[&SiteRecord],
) -> Result<()> {
    let bytes: usize = items.iter().map(|item| item.as_bytes().len()).sum();
    let Some(sites_at_once) = INSERT_BYTES.checked_div(bytes) else { return Ok(()) };
    for (pool, sites) in sites.iter().into_group_map_by(|site| &site.placement) {
        let physical = part.physical(&store.clusters.storage(pool, "")?);
        for sites in sites.chunks(sites_at_once.max(1)) {
            let copy = |site: &SiteRecord, item: &RawDocumentBuf| {
                Part::rekeyed(item, part.key(&site.key, Part::id(item)?))
            };
            let copies: Vec<_> =
                sites.iter().cartesian_product(items).map(|(site, item)| copy(site, item)).try_collect()?;
            physical.insert_many(copies).await?;
        }
    }
    Ok(())
}

impl Template {
    pub fn apply_to(&self, draft: &mut SiteRecord) {
        draft.definitions = self.definitions.clone();
        draft.follow(self.link.clone());
        if self.definitions.need_format_2() {
            draft.format = self.site.format;
        }
        // A site with no events has none to expire yet, and many such sites are made at once.
        draft.schedule_expiry();
        let tomorrow = clock::date_in(Duration::from_hours(24));
        draft.jobs.iter_mut().for_each(|job| job.due = tomorrow);
        if !self.filled.is_empty() {
            draft.begin_forming(clock::date_in(FORMING_TERM));
        }
        let tidyings =
            self.filled.iter().map(|filled| Task::TidyCollection { collection: filled.key.clone() });
        tidyings.filter(|task| self.site.has_job(task)).for_each(|task| _ = draft.enqueue(task));
    }
}

fn live_items(collection: &Collection) -> Part {
    Part::Items { database: Database::Live, collection: collection.key.clone() }
}
