//! Starts, watches and cancels rollouts.

use allot_model::quoted;
use allot_store::catalog::{self, RolloutOptions};
use allot_store::{Result, error, operations};
use async_graphql::{Context, Enum, ID, Object, SimpleObject};

use super::store;
use crate::fixed::scalars::Count;

#[derive(Default)]
pub struct RolloutQuery;

#[Object]
impl RolloutQuery {
    /// A rollout that is under way, or that ended in the last 30 days.
    async fn rollout(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The rollout's id.")] id: ID,
    ) -> Option<Result<Rollout>> {
        Some(store(context).rollouts.find(&id).await.transpose()?.map(Rollout))
    }
}

#[derive(Default)]
pub struct RolloutMutation;

#[Object]
impl RolloutMutation {
    /// Gives the sites that follow a template what has changed in its definitions since each last took them. A site keeps
    /// what it added or changed itself. One with a conflict, or whose items do not fit, is left as it was, and listed. It
    /// returns at once, and any server finishes it.
    async fn roll_out(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The template's id.")] template: ID,
        #[graphql(desc = "Tries it on each site's items, and changes nothing.", default)] dry_run: bool,
        #[graphql(desc = "It always picks the same sites, so a rollout can be widened.", default = 100)]
        percent: i32,
        #[graphql(desc = "Without this, whatever would erase data is a conflict.", default)]
        allow_removals: bool,
    ) -> Option<Result<Rollout>> {
        let options = RolloutOptions { dry_run, percent, allow_removals };
        Some(operations::roll_out(store(context), &template, options).await.map(Rollout))
    }

    /// Stops a rollout, after at most 500 more sites. Those that it has changed stay so.
    async fn cancel_rollout(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The rollout's id.")] id: ID,
    ) -> Option<Result<Rollout>> {
        let rollouts = &store(context).rollouts;
        let find = async || {
            rollouts.find(&id).await?.ok_or_else(|| error!(NotFound, "There is no rollout {}.", quoted(&id)))
        };
        let cancel = async {
            rollouts.end(find().await?.id, catalog::RolloutState::Cancelled).await?;
            find().await.map(Rollout)
        };
        Some(cancel.await)
    }
}

/// Whether a rollout has ended.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "catalog::RolloutState")]
enum RolloutState {
    /// It is under way.
    Running,
    /// It has tried every site.
    Done,
    /// It was stopped.
    Cancelled,
}

/// A site that a rollout left as it was.
#[derive(SimpleObject)]
struct Conflict {
    /// The site's id.
    site: ID,
    /// The cause.
    message: String,
}

struct Rollout(catalog::Rollout);

/// One run over the sites that follow a template.
#[Object]
impl Rollout {
    /// For `rollout` and `cancelRollout`.
    async fn id(&self) -> ID {
        ID(self.0.id.to_hex())
    }

    /// Whether it has ended.
    async fn state(&self) -> RolloutState {
        self.0.state.into()
    }

    /// How many sites it is for.
    async fn total(&self) -> Count {
        Count(self.0.total.unsigned_abs())
    }

    /// How many it has changed, or would.
    async fn changed(&self) -> Count {
        Count(self.0.changed.unsigned_abs())
    }

    /// How many needed no change.
    async fn unchanged(&self) -> Count {
        Count(self.0.unchanged.unsigned_abs())
    }

    /// How many could not be changed.
    async fn conflicted(&self) -> Count {
        Count(self.0.conflicted.unsigned_abs())
    }

    /// Those sites, in the order of their ids.
    async fn conflicts(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many; 50 if left out.")] first: Option<i32>,
        #[graphql(desc = "The last site of the page before.")] after: Option<ID>,
    ) -> Result<Vec<Conflict>> {
        let (store, after) = (store(context), after.map(String::from));
        let found = store
            .rollouts
            .conflicts(self.0.id, first.map(Into::into), after.as_deref(), &store.limits)
            .await?;
        Ok(found.into_iter().map(|it| Conflict { site: ID(it.site), message: it.message }).collect())
    }
}
