//! Gives the sites that follow a template what has changed in it, a page of sites at a time.
//!
//! A site notes what it has taken in the same write as the change itself, so a page can be done twice.

use std::{sync::Arc, time::Duration};

use allot_model::{Code, Database, Definitions, Redefinition, TemplateLink, refuse};
use futures::{StreamExt, TryStreamExt, stream};
use tracing::Instrument;

use super::{apply::narrow, misfits::misfits, redefine::redefine};
use crate::catalog::{Outcome, Queue, Rollout, RolloutOptions, RolloutState, SiteRecord};
use crate::site::{JobLock, Store};
use crate::{Result, task};

const SWEEP_PERIOD: Duration = Duration::from_secs(2);
const PAGE_SITES: i64 = 500;
/// How many sites are changed at once. They share their commands to the catalog.
const SITES_AT_ONCE: usize = 48;

/// Returns at once. Any server does the work.
pub async fn roll_out(store: &Store, template: &str, options: RolloutOptions) -> Result<Rollout> {
    if !(1..=100).contains(&options.percent) {
        refuse!(BadInput, "percent is 1 to 100, not {}.", options.percent);
    }
    store.catalog.require_upgraded("A rollout").await?;
    let site = store.catalog.existing_site(template).await?;
    let link = store.catalog.store_base(&site, &site.as_template()?).await?;
    store.rollouts.begin(template, link, options).await
}

/// Runs for as long as the server does.
pub(crate) async fn sweep_rollouts(store: Arc<Store>) {
    loop {
        _ = tokio::time::timeout(SWEEP_PERIOD, store.rollouts.begun.notified()).await;
        for rollout in store.rollouts.running().await.unwrap_or_default() {
            let (store, span) = (store.clone(), task::context_of_job(&rollout.site));
            let run = async move {
                if let Err(error) = take_up(&store, rollout).await {
                    tracing::warn!(%error, "left a rollout for later");
                }
            };
            tokio::spawn(run.instrument(span));
        }
    }
}

async fn take_up(store: &Arc<Store>, mut rollout: Rollout) -> Result<()> {
    let Some(lock) = JobLock::try_take(store, &rollout.site, Queue::Apart(rollout.id)).await? else {
        return Ok(());
    };
    let template = store.catalog.base(&rollout.link.base).await?;
    let roller =
        Arc::new(Roller { lock, rollout: rollout.clone(), template, bases: moka::future::Cache::new(64) });
    while rollout.state == RolloutState::Running {
        let page = store.rollouts.page(&rollout, PAGE_SITES).await?;
        let Some(last) = page.last().cloned() else {
            return store.rollouts.end(rollout.id, RolloutState::Done).await;
        };
        let each = stream::iter(page)
            .map(|site| task::spawn(roller.clone().roll_to(site)))
            .buffer_unordered(SITES_AT_ONCE);
        let outcomes: Vec<_> = each.map(|joined| joined?).try_collect().await?;
        match store.rollouts.count(&rollout, &last, outcomes.into_iter().flatten().collect()).await? {
            Some(counted) => rollout = counted,
            None => break,
        }
    }
    Ok(())
}

struct Roller {
    lock: JobLock,
    rollout: Rollout,
    template: Definitions,
    bases: moka::future::Cache<String, Arc<Definitions>>,
}

impl Roller {
    /// None if the site is gone. It fails only if the page must be done again.
    async fn roll_to(self: Arc<Self>, id: String) -> Result<Option<(String, Outcome)>> {
        let mut outcome = self.try_site(&id).await;
        if outcome.as_ref().is_err_and(|error| error.code.is_fault()) {
            outcome = self.try_site(&id).await;
        }
        match outcome {
            Err(error) if error.code == Code::SiteNotFound => Ok(None),
            // A fault of the site's own cluster must not hold up the others.
            Err(error) if error.code.is_fault() => {
                self.lock.confirm().await.and(Ok(Some((id, Err(error.message)))))
            }
            outcome => Ok(Some((id, outcome.map_err(|error| error.message)))),
        }
    }

    async fn try_site(&self, id: &str) -> Result<bool> {
        self.lock.check()?;
        let (store, Rollout { id: rollout, link: wanted, options, .. }) = (&self.lock.store, &self.rollout);
        let site = store.catalog.existing_site(id).await?;
        let was_changed =
            |it: &Definitions| it.link.as_ref().is_some_and(|link| link.changed_by == Some(*rollout));
        let Some(link) = site
            .definitions
            .link
            .as_ref()
            .filter(|it| it.template == wanted.template && it.base != wanted.base)
        else {
            return Ok(was_changed(&site.definitions));
        };
        let base = self
            .bases
            .try_get_with_by_ref(&link.base, async { store.catalog.base(&link.base).await.map(Arc::new) });
        let base = base.await.map_err(Arc::unwrap_or_clone)?;
        let plan = |site: &SiteRecord| self.plan(site, &base, &link.base);
        if !options.dry_run {
            return Ok(was_changed(&redefine(store, &site, &plan).await?));
        }
        let redefinition = plan(&site)?;
        if !redefinition.is_immediate(&site.definitions)
            && let Some(misfit) = misfits(store, &store.site(id).await?, &redefinition).await?.pop()
        {
            return Err(misfit.error);
        }
        Ok(redefinition.link.is_some_and(|link| link.changed_by == Some(*rollout)))
    }

    fn plan(&self, site: &SiteRecord, base: &Definitions, name_of_base: &str) -> Result<Redefinition> {
        let (limits, Rollout { id, link: wanted, options, .. }) = (&self.lock.store.limits, &self.rollout);
        // A job that a dead server had begun may have brought the site there just now.
        let Some(link) = site.definitions.link.as_ref().filter(|link| link.base == name_of_base) else {
            return Ok(Redefinition::default());
        };
        let link = TemplateLink { base: wanted.base.clone(), changed_by: None, ..link.clone() };
        let definer = site.definer(Database::Live, limits, true);
        let mut redefinition = site.definitions.inherit(base, &self.template, link, definer)?;
        if narrow(site, &mut redefinition, options.allow_removals, limits)? {
            redefinition.link.iter_mut().for_each(|link| link.changed_by = Some(*id));
        }
        Ok(redefinition)
    }
}
