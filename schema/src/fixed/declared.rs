//! A site's definitions as one document.

use allot_store::{Result, operations};
use async_graphql::{Context, Object, SimpleObject};

use super::{handle, scalars::Json, shared::ChangeKind};

#[derive(Default)]
pub struct DeclaredQuery;

#[Object]
impl DeclaredQuery {
    /// For admins: {collections: [CollectionInput], metrics: [MetricInput], traffic: {domains}}, with enums as strings, and
    /// without what is at its default. For a live token it has no drafts.
    async fn definitions(&self, context: &Context<'_>) -> Result<Json> {
        let handle = handle(context);
        handle.require_admin("read the definitions")?;
        // Each is made as JSON, and then as async-graphql's value.
        handle.account().hold(8 * handle.site().weight() as usize)?;
        Ok(Json(handle.view().definitions.declared(handle.limits())))
    }
}

#[derive(Default)]
pub struct DeclaredMutation;

#[Object]
impl DeclaredMutation {
    /// Makes the site's definitions equal these, all or nothing; the second time it changes nothing. Drafts that they list
    /// are published. Drafts, metrics and segments that they lack are left alone.
    async fn apply_definitions(
        &self,
        context: &Context<'_>,
        #[graphql(
            desc = "As `definitions` gives them, in any order. A field with `was: \"oldName\"` is renamed."
        )]
        definitions: Json,
        #[graphql(desc = "Tells what it would do, and changes nothing.", default)] dry_run: bool,
        #[graphql(desc = "Without this, whatever would erase data is a problem.", default)]
        allow_removals: bool,
    ) -> Option<Result<Plan>> {
        Some(
            operations::apply_definitions(handle(context), &definitions.0, dry_run, allow_removals)
                .await
                .map(Into::into),
        )
    }
}

/// What differs between a site's definitions and the given ones.
#[derive(SimpleObject)]
struct Plan {
    /// False for a dry run, and if a change has a problem.
    applied: bool,
    /// Empty if nothing differs.
    changes: Vec<PlannedChange>,
}

/// One thing that is added, changed or removed.
#[derive(SimpleObject)]
struct PlannedChange {
    /// As "posts", "posts.title", "metrics.views" or "traffic".
    path: String,
    /// What happens to it.
    kind: ChangeKind,
    /// Why this change cannot be made, naming an item where one is the cause.
    problem: Option<String>,
}

impl From<operations::Plan> for Plan {
    fn from(plan: operations::Plan) -> Self {
        let changes = plan.changes.into_iter().map(|(it, problem)| PlannedChange {
            path: it.path,
            kind: it.kind.into(),
            problem,
        });
        Self { applied: plan.is_applied, changes: changes.collect() }
    }
}
