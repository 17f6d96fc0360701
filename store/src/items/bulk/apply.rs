//! Applies a request's checked plan: in its transaction, in one of its own, or as a job.

use allot_model::refuse;
use tokio::sync::OwnedMutexGuard;

use super::action::{Head, Step, write_unstaged};
use super::preflight::{Phase, Plan};
use super::staged::Staging;
use super::step::Stepper;
use crate::Result;
use crate::items::{handle::Items, partition::Partition};

impl Items {
    /// A site's large writes run one at a time. The handle is released meanwhile, so that waiting delays no change to the
    /// site. Returns these items under a new handle, unless their definition or that of a `related` collection has changed.
    pub(super) async fn wait_for_large_write(
        &self,
        related: Vec<&str>,
    ) -> Result<(Self, OwnedMutexGuard<()>)> {
        self.handle.release();
        let exclusive = self.handle.site().load.large_write.clone().lock_owned().await;
        let items = Self { handle: self.handle.renew().await?, ..self.untimed() };
        let [was, is] = [&self.handle, &items.handle].map(|handle| &handle.view().definitions);
        let mut involved = related.into_iter().chain([self.collection.name.as_str()]);
        if let Some(name) = involved.find(|name| was.collection(name).ok() != is.collection(name).ok()) {
            refuse!(Conflict, "The definition of {name} was changed meanwhile, and no item was. Try again.");
        }
        Ok((items, exclusive))
    }

    /// Applies the plan, to its end even if the caller hangs up. `exclusive` is held until then.
    pub(super) async fn apply(&self, head: Head, plan: Plan, exclusive: impl Send + 'static) -> Result<u64> {
        self.handle.await_switch().await?;
        if self.transaction.is_some() {
            let (partition, mut applied): (Partition, _) = (self.partition(), 0);
            for step in steps(&plan) {
                applied += head.apply_whole(&partition, &step).await?;
            }
            return Ok(applied);
        }
        let handle = self.handle.clone();
        let apply = async move {
            let (store, key, _exclusive) = (handle.store(), &handle.site().key, exclusive);
            let leading = Vec::from_iter(steps(&plan).take(2));
            match &leading[..] {
                [] => return Ok(0),
                [only] => {
                    let head = &head;
                    let work = |transaction, _| async move {
                        head.apply_whole(&head.partition(store, transaction)?, only).await
                    };
                    match Stepper::new(store, key)
                        .giving_up_after(store.limits.request_time())
                        .commit(work)
                        .await
                    {
                        // Others keep writing to these items, and a job can take fewer of them at a time.
                        Err(error) if error.transient => {}
                        outcome => {
                            // The site may have moved since the handle was taken, so the rest of the request needs a
                            // new one.
                            handle.release();
                            return outcome;
                        }
                    }
                }
                _ => {}
            }
            if !store.catalog.is_upgraded().await? {
                handle.release();
                let mut applied = 0;
                for step in steps(&plan) {
                    write_unstaged(store, key, &head, step, &mut applied).await?;
                }
                return Ok(applied);
            }
            let mut staging = Staging::begin(&handle).await?;
            handle.release();
            for step in steps(&plan) {
                staging.add(step).await?;
            }
            drop(plan);
            staging.commit(&head, |_| Ok(false), &|_| {}).await
        };
        self.handle.store().run_to_end(|_| apply).await
    }
}

fn steps(plan: &Plan) -> impl Iterator<Item = Step> + Send {
    [Phase::Trade, Phase::Put, Phase::Remove].into_iter().flat_map(move |phase| {
        plan.steps(phase)
            .map(move |ids| Step { entries: ids.into_iter().collect(), trade: phase == Phase::Trade })
    })
}
