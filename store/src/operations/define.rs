//! Creates, changes and removes collections, and turns tracking on, while the site serves. Each is a redefinition.

use std::sync::Arc;

use allot_model::{
    Collection, CollectionChanges, Definitions, NewCollection, Redefinition, Traffic, Wanted, refuse,
};

use super::redefine::redefine;
use crate::Result;
use crate::catalog::SiteRecord;
use crate::site::SiteHandle;

pub async fn create_collection(handle: &SiteHandle, input: NewCollection) -> Result<Arc<Collection>> {
    handle.require_admin("create collections")?;
    let (name, wanted) = (input.name.clone(), Wanted { create: vec![input], ..Wanted::default() });
    let defined = redefine_as(handle, move |definer, record| resolve(definer, record, &wanted)).await?;
    shown(handle, &defined, &name)
}

pub async fn remove_collection(handle: &SiteHandle, name: String) -> Result<()> {
    handle.require_admin("remove collections")?;
    let wanted = Wanted { remove: vec![name], ..Wanted::default() };
    redefine_as(handle, move |definer, record| resolve(definer, record, &wanted)).await.map(drop)
}

pub async fn update_collection(
    handle: &SiteHandle,
    name: String,
    changes: CollectionChanges,
    if_revision: Option<i32>,
) -> Result<Arc<Collection>> {
    handle.require_admin("change collections")?;
    handle.view().definitions.collection(&name)?;
    let wanted = Wanted { change: vec![(name.clone(), changes)], ..Wanted::default() };
    let plan = move |definer: &SiteHandle, record: &SiteRecord| {
        let Collection { name, revision, .. } = &**record.definitions.collection(&wanted.change[0].0)?;
        if if_revision.is_some_and(|given| given != *revision) {
            refuse!(Conflict, "{name} is at revision {revision}, which is not the ifRevision.");
        }
        resolve(definer, record, &wanted)
    };
    shown(handle, &redefine_as(handle, plan).await?, &name)
}

pub async fn track_traffic(handle: &SiteHandle, domains: Vec<String>) -> Result<()> {
    handle.require_live_admin("track traffic")?;
    let wanted = Wanted { traffic: Some(Traffic { domains }), ..Wanted::default() };
    redefine_as(handle, move |definer, record| resolve(definer, record, &wanted)).await.map(drop)
}

/// What the handle's caller would make of a site's definitions.
pub(super) fn resolve(handle: &SiteHandle, site: &SiteRecord, wanted: &Wanted) -> Result<Redefinition> {
    let definer = site.definer(handle.caller().database, handle.limits(), handle.is_upgraded());
    Ok(site.definitions.resolve(wanted, definer)?)
}

/// Runs to its end even if the caller hangs up. That releases the handle.
pub(super) async fn redefine_as(
    handle: &SiteHandle,
    plan: impl Fn(&SiteHandle, &SiteRecord) -> Result<Redefinition> + Send + Sync + 'static,
) -> Result<Definitions> {
    handle.release();
    let definer = handle.clone();
    let run =
        async move { redefine(definer.store(), definer.site(), &|record| plan(&definer, record)).await };
    handle.store().run_to_end(|_| run).await
}

/// A collection as the caller's database has it.
pub(super) fn shown(handle: &SiteHandle, definitions: &Definitions, name: &str) -> Result<Arc<Collection>> {
    let collection = definitions.collection(name)?;
    Ok(collection.in_database(handle.caller().database).unwrap_or_else(|| collection.clone()))
}
