//! Types that several parts of the API use.

use allot_store::Error;
use async_graphql::{Enum, ID, SimpleObject};

/// Which of a site's two sets of items and events.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Database")]
pub enum Database {
    /// For trying things out. Its tokens cannot reach live data.
    Sandbox,
    /// What the site's visitors see.
    Live,
}

/// What a token lets its bearer do.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Role")]
pub enum Role {
    /// Anyone at all: the token ships in the site's pages.
    Visitor,
    /// Someone who has signed in, named by the token's `sub`.
    Member,
    /// May do everything within the site.
    Admin,
}

/// Who may act; an admin always may.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Access")]
pub enum Access {
    /// Visitors and members.
    Anyone,
    /// Any member.
    Member,
    /// For read, update and remove: the member whose `sub` is the item's `_owner`.
    Owner,
    /// Admins alone.
    Admin,
}

/// What a write did to an item. A subscription tells it as a list with its filter would show it.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::ChangeKind")]
pub enum ChangeKind {
    /// It is new, or has begun to match.
    Inserted,
    /// It has changed, and still matches.
    Updated,
    /// It is gone, hidden, or no longer matches.
    Removed,
}

/// Where a page lies in its list.
#[derive(SimpleObject)]
pub struct PageInfo {
    /// Whether anything follows this page.
    pub has_next_page: bool,
    /// Whether anything comes before this page.
    pub has_previous_page: bool,
    /// The first entry's cursor, for `before`.
    pub start_cursor: Option<String>,
    /// The last entry's cursor, for `after`.
    pub end_cursor: Option<String>,
}

/// Why one element of a list argument was not applied.
#[derive(SimpleObject)]
pub struct Rejection {
    /// The element's position, from 0.
    index: usize,
    /// One of the values of `extensions.code`.
    code: &'static str,
    /// What was wrong with it.
    message: String,
}

/// What became of each input of a bulk write.
#[derive(Default, SimpleObject)]
pub struct BulkResult {
    /// How many inputs were applied.
    applied: usize,
    /// One entry per input, in order; null where it was rejected.
    ids: Vec<Option<ID>>,
    /// The inputs that were not applied, and why.
    rejected: Vec<Rejection>,
}

/// From each input's id, or its error.
impl FromIterator<allot_store::Result<String>> for BulkResult {
    fn from_iter<I: IntoIterator<Item = allot_store::Result<String>>>(outcomes: I) -> Self {
        let mut result = Self::default();
        for (index, outcome) in outcomes.into_iter().enumerate() {
            result.applied += usize::from(outcome.is_ok());
            let rejection =
                |error: Error| Rejection { index, code: error.code.as_str(), message: error.message };
            let id = outcome.map_err(|error| result.rejected.push(rejection(error)));
            result.ids.push(id.ok().map(ID));
        }
        result
    }
}
