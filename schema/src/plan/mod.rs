//! A generated root field compiles its whole selection to a plan, which fetches one level of items with one
//! query, and then writes JSON straight from their BSON.

mod aggregate;
mod change;
mod history;
mod item;
mod list;
mod projection;
mod record;
mod shape;
mod write;

use std::{sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};

use allot_model::{Direction, Limits, Search, SearchMode};
use allot_store::items::{Items, OnConflict};
use allot_store::{Error, Result, site::SiteHandle};
use serde_json::Value;

use self::item::ItemPlan;
use self::list::ListPlan;
use crate::{operation::Arguments, operation::Selected, output::Answer, root::Verb, types::node::NodeId};

pub use self::{
    change::ChangePlan,
    record::{prepare_record, record},
};

pub async fn run(items: Items, verb: Verb, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    match verb {
        Verb::Get => get(&items, root.arguments.text("id").unwrap_or_default(), root, fetched).await,
        Verb::List => Box::pin(ListPlan::new(items, root)?.answer(fetched)).await,
        Verb::Aggregate => Box::pin(aggregate::run(items, root)).await,
        Verb::History => Box::pin(history::run(items, root, fetched)).await,
        Verb::Insert => Box::pin(write::put(items, OnConflict::Reject, root, fetched)).await,
        Verb::Save => Box::pin(write::put(items, OnConflict::Replace, root, fetched)).await,
        Verb::Update => Box::pin(write::update(items, root, fetched)).await,
        Verb::Upsert => Box::pin(write::upsert(items, root, fetched)).await,
        Verb::Remove => Box::pin(write::remove(items, root, fetched)).await,
        Verb::InsertMany => Box::pin(write::put_many(items, OnConflict::Reject, root)).await,
        Verb::SaveMany => Box::pin(write::put_many(items, OnConflict::Replace, root)).await,
        Verb::UpdateMany => Box::pin(write::update_many(items, root)).await,
        Verb::RemoveMany => Box::pin(write::remove_many(items, root)).await,
        Verb::Changes => Err(unplanned(root)),
    }
}

async fn get(items: &Items, id: &str, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    let plan = ItemPlan::new(items, root)?;
    plan.answer(items.get(&[id]).await?.pop(), fetched).await
}

/// Null alike for a malformed id, an unknown collection and one that the caller may not read.
pub async fn node(handle: &SiteHandle, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    let id = root.arguments.text("id").and_then(NodeId::decode);
    let found = id.and_then(|id| Some((Items::new(handle, &id.collection).ok()?, id.item)));
    match found.filter(|(items, _)| items.collection().is_readable_by(handle.caller().role)) {
        Some((items, id)) => get(&items, &id, root, fetched).await,
        None => Ok(Box::new(|output| output.value(&()))),
    }
}

/// How many items a request has fetched. Each is returned at least once, so a request that is bound to
/// return too many is stopped before it fetches more.
#[derive(Default)]
pub struct Fetched(AtomicUsize);

impl Fetched {
    fn add(&self, items: usize, limits: &Limits) -> Result<()> {
        if self.0.fetch_add(items, Relaxed) + items > limits.max_returned_items {
            return Err(limits.too_many_items().into());
        }
        Ok(())
    }
}

fn search(items: &Items, arguments: &Arguments) -> Result<Option<Search>> {
    let mode = if arguments.text("searchMode") == Some("ANY") { SearchMode::Any } else { SearchMode::All };
    arguments.text("search").map(|text| items.search(text, mode)).transpose()
}

fn direction(name: &Value) -> Direction {
    if name == "DESC" { Direction::Desc } else { Direction::Asc }
}

/// For a field that validation should not have let through.
fn unplanned(selected: &Selected) -> Error {
    Error::internal(format_args!("no plan for the field {}", selected.name()))
}
