//! `applyDefinitions`: makes a site's definitions equal those of a file.

use allot_model::{Database, Declared, Difference, Limits, Redefinition, refuse};
use serde_json::Value;

use super::define::{redefine_as, resolve};
use super::misfits::misfits;
use crate::Result;
use crate::catalog::SiteRecord;
use crate::site::SiteHandle;

pub struct Plan {
    pub is_applied: bool,
    /// Each with why it cannot be made, if so.
    pub changes: Vec<(Difference, Option<String>)>,
}

/// It releases the handle.
pub async fn apply_definitions(
    handle: &SiteHandle,
    json: &Value,
    dry_run: bool,
    allow_removals: bool,
) -> Result<Plan> {
    handle.require_live_admin("apply definitions")?;
    handle.store().catalog.require_upgraded("applyDefinitions").await?;
    let (declared, site) = (Declared::parse(json)?, handle.site());
    let redefinition = resolve(handle, site, &declared.wanted_of(&site.definitions)?)?;
    let with_problem = |difference: Difference| {
        let problem = loss(&difference, allow_removals);
        (difference, problem)
    };
    let mut changes =
        Vec::from_iter(differences(site, &redefinition, handle.limits())?.into_iter().map(with_problem));
    handle.release();
    for misfit in misfits(handle.store(), site, &redefinition).await? {
        let collection = misfit.path.split('.').next();
        let paths = || changes.iter().map(|(difference, _)| &difference.path);
        let at = paths()
            .position(|path| *path == misfit.path)
            .or(paths().position(|path| path.split('.').next() == collection));
        let Some(at) = at else { return Err(misfit.error) };
        changes[at].1 = Some(misfit.error.message);
    }
    let is_applied = !dry_run && changes.iter().all(|(_, problem)| problem.is_none());
    if is_applied && !changes.is_empty() {
        let plan = move |definer: &SiteHandle, site: &SiteRecord| {
            let mut redefinition = resolve(definer, site, &declared.wanted_of(&site.definitions)?)?;
            narrow(site, &mut redefinition, allow_removals, definer.limits()).and(Ok(redefinition))
        };
        redefine_as(handle, plan).await?;
    }
    Ok(Plan { is_applied, changes })
}

/// Leaves out the collections in which nothing differs, and refuses to erase data unless allowed. Returns whether anything
/// differs.
pub(super) fn narrow(
    site: &SiteRecord,
    redefinition: &mut Redefinition,
    allow_removals: bool,
    limits: &Limits,
) -> Result<bool> {
    let differences = differences(site, redefinition, limits)?;
    if let Some((difference, loss)) = differences.iter().find_map(|it| Some((it, loss(it, allow_removals)?)))
    {
        refuse!(Conflict, "{}: {loss}", difference.path);
    }
    let differs = |name: &str| differences.iter().any(|it| it.path.split('.').next() == Some(name));
    redefinition.changed.retain(|collection| differs(&collection.name));
    Ok(!differences.is_empty())
}

fn differences(site: &SiteRecord, redefinition: &Redefinition, limits: &Limits) -> Result<Vec<Difference>> {
    let after = site.definitions.after(redefinition, site.definer(Database::Live, limits, true).allowed)?;
    Ok(site.definitions.differences_to(&after, limits))
}

fn loss(difference: &Difference, allow_removals: bool) -> Option<String> {
    difference
        .erases
        .filter(|_| !allow_removals)
        .map(|data| format!("It would erase {data}. Allow removals to do that."))
}
