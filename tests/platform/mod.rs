//! Many sites run as one: definitions as a file, drafts, rollouts, activity and erasure.

mod activity;
mod applying;
mod drafts;
mod erasure;
mod json_schema;
mod random_definitions;
mod rollouts;
mod types;

use serde_json::{Value, json};

use crate::app::{Answer, Caller};
use crate::{collections::ask, files::items};

/// `options` are more arguments, as in `dryRun: true`.
async fn try_apply(admin: &Caller, definitions: &Value, options: &str) -> Answer {
    let apply = format!(
        "mutation($it: JSON!) {{ applyDefinitions(definitions: $it, {options}) {{ applied changes {{ path kind problem }} }} }}"
    );
    admin.query_with(&apply, json!({"it": definitions})).await
}

async fn apply(admin: &Caller, definitions: &Value, options: &str) -> Value {
    try_apply(admin, definitions, options).await.data()["applyDefinitions"].take()
}

async fn pull(admin: &Caller) -> Value {
    ask(admin, "{ definitions }").await
}
