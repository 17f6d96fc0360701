//! Erases what a site has of one member.

use allot_store::{Result, operations};
use async_graphql::{Context, ID, Object, SimpleObject};

use super::{handle, scalars::Count};

#[derive(Default)]
pub struct MemberMutation;

#[Object]
impl MemberMutation {
    /// In both databases: removes the member's items with their history and waiting messages, takes the member out of
    /// every `by` and of every metric's `users`, and refuses their older tokens. RESTRICT refuses it before anything is written.
    async fn erase_member(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The member's `sub`.")] id: ID,
        #[graphql(desc = "Collections whose items stay, and only lose their `_owner`.")] keep: Option<
            Vec<String>,
        >,
        #[graphql(desc = "Tells what it would do, and changes nothing.", default)] dry_run: bool,
    ) -> Option<Result<Erasure>> {
        let items = operations::erase_member(handle(context), id.0, &keep.unwrap_or_default(), dry_run).await;
        Some(items.map(|items| Erasure { items: Count(items) }))
    }
}

/// What an erasure did.
#[derive(SimpleObject)]
struct Erasure {
    /// How many items the member owned, kept ones included.
    items: Count,
}
