//! Collections' definitions, and copying and restoring their items.

mod definition;
mod input;
mod permissions;

use allot_store::catalog::{self, ConflictPolicy};
use allot_store::operations::{self, CopyRequest};
use allot_store::{Result, error, items::Items};
use async_graphql::{Context, Enum, ID, Object, SimpleObject};

use self::definition::Collection;
use self::input::{CollectionChanges, CollectionInput};
use super::{Database, handle, scalars::Count, scalars::DateTime};

#[derive(Default)]
pub struct CollectionQuery;

#[Object]
impl CollectionQuery {
    /// The collections that the caller may use in some way.
    async fn collections(&self, context: &Context<'_>) -> Result<Vec<Collection>> {
        let collections = Vec::from_iter(usable(context));
        let labels = collections.iter().flat_map(|collection| &collection.0.label);
        super::charge(context, collections.len(), labels.map(String::len).sum()).and(Ok(collections))
    }

    /// One collection's definition, or null if the caller may use none of that name.
    async fn collection(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The collection's name.")] name: String,
    ) -> Option<Collection> {
        usable(context).find(|collection| collection.0.name == name)
    }
}

fn usable<'a>(context: &Context<'a>) -> impl Iterator<Item = Collection> + use<'a> {
    let handle = handle(context);
    handle.view().model.collections(handle.caller().role).cloned().map(Collection)
}

#[derive(Default)]
pub struct CollectionMutation;

#[Object]
impl CollectionMutation {
    /// Adds a collection to both databases, or with a sandbox token a draft to the sandbox. Its fields are in the schema from the next request on.
    async fn create_collection(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The new collection.")] input: CollectionInput,
    ) -> Option<Result<Collection>> {
        Some(operations::create_collection(handle(context), input.into()).await.map(Collection))
    }

    /// Applies all of `changes` or none. Stored values are never dropped, except by `removeFields`.
    async fn update_collection(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The collection's name.")] name: String,
        #[graphql(desc = "What is left out stays as it is.")] changes: CollectionChanges,
        #[graphql(desc = "Unless this is the collection's `revision`, the error is CONFLICT.")]
        if_revision: Option<i32>,
    ) -> Option<Result<Collection>> {
        Some(
            operations::update_collection(handle(context), name, changes.into(), if_revision)
                .await
                .map(Collection),
        )
    }

    /// Removes the definition, and its items from both databases.
    async fn remove_collection(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The collection's name.")] name: String,
    ) -> Option<Result<bool>> {
        Some(operations::remove_collection(handle(context), name).await.map(|()| true))
    }

    /// Copies items between the site's two databases: this is how a site publishes, drafts too. It is checked whole, and then
    /// goes on to its end. It never undoes what was written in `to` since the two were last alike.
    #[expect(clippy::too_many_arguments, reason = "each is an argument of the field")]
    async fn copy_items(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The database to read.")] from: Database,
        #[graphql(desc = "The database to write.")] to: Database,
        #[graphql(desc = "The names of the collections to copy.")] collections: Vec<String>,
        #[graphql(desc = "What becomes of items that only `to` has.", default_with = "CopyMode::Merge")]
        mode: CopyMode,
        #[graphql(desc = "Lets `from` win everywhere, over whatever was written in `to`.", default)]
        overwrite: bool,
        #[graphql(
            desc = "Leaves out the items in conflict. Otherwise one is CONFLICT, and nothing is copied.",
            default
        )]
        skip_conflicts: bool,
        #[graphql(desc = "Tells what the copy would do, and changes nothing.", default)] dry_run: bool,
    ) -> Option<Result<CopyResult>> {
        let on_conflict = match (overwrite, skip_conflicts) {
            (false, false) => ConflictPolicy::Refuse,
            (false, true) => ConflictPolicy::Skip,
            (true, false) => ConflictPolicy::Overwrite,
            (true, true) => {
                return Some(Err(error!(BadInput, "Give overwrite or skipConflicts, not both.")));
            }
        };
        let request = CopyRequest {
            from: from.into(),
            to: to.into(),
            collections,
            mode: mode.into(),
            on_conflict,
            dry_run,
        };
        Some(operations::copy_items(handle(context), request).await.map(CopyResult::from))
    }

    /// Items that were changed or removed since `asOf` become what they were then. Newer items stay. It is checked whole
    /// first, as a bulk write is, and can be undone in turn.
    async fn restore_items(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The collection's name.")] collection: String,
        #[graphql(desc = "A time before the kept history is BAD_INPUT.")] as_of: DateTime,
        #[graphql(desc = "Only these items.")] ids: Option<Vec<ID>>,
        #[graphql(desc = "Tells what it would do, and changes nothing.", default)] dry_run: bool,
    ) -> Option<Result<RestoreResult>> {
        let (handle, ids) = (handle(context), ids.map(|ids| ids.into_iter().map(String::from).collect()));
        let restore = async {
            handle.require_admin("restore items")?;
            Items::new(handle, &collection)?.restore(as_of.0, ids, dry_run).await
        };
        Some(restore.await.map(|restored| RestoreResult { restored: Count(restored) }))
    }
}

/// What a restore did.
#[derive(SimpleObject)]
struct RestoreResult {
    /// How many items it changed.
    restored: Count,
}

/// What a copy does with the items that its source lacks.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "catalog::CopyMode")]
enum CopyMode {
    /// Keeps them: it only adds and changes.
    Merge,
    /// Removes them.
    Replace,
}

/// What a copy did.
#[derive(SimpleObject)]
struct CopyResult {
    /// How many of the source's items the target now has.
    copied: Count,
    /// How many items it removed.
    removed: Count,
    /// How many items were changed or removed in the target alone, and stay so.
    kept: Count,
    /// The first 1,000 items in conflict, each as "posts/ID": changed in both databases, added in the target and so not
    /// for REPLACE to remove, or different with no record of having been alike.
    conflicts: Vec<String>,
}

impl From<operations::Copied> for CopyResult {
    fn from(operations::Copied { copied, removed, kept, conflicts, .. }: operations::Copied) -> Self {
        Self { copied: Count(copied), removed: Count(removed), kept: Count(kept), conflicts }
    }
}
