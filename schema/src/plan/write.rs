//! The generated mutations. Each plans its selection first, so that a mistake in that stores nothing.

use allot_model::{Code, Filter, Item, Purpose, refuse};
use allot_store::items::{Items, OnConflict, Patch, PatchInput};
use allot_store::{Error, Result};
use serde_json::{Map, Value, json};

use super::Fetched;
use super::item::ItemPlan;
use super::projection::{answer, rejection};
use crate::operation::{Arguments, Selected};
use crate::output::Answer;

pub async fn put(
    items: Items,
    on_conflict: OnConflict,
    root: &Selected,
    fetched: &Fetched,
) -> Result<Answer> {
    // A role that can write none of the fields has no `item` to give.
    let (plan, nothing) = (ItemPlan::new(&items, root)?, Value::Object(Map::new()));
    let item = items.put(root.arguments.get("item").unwrap_or(&nothing), on_conflict).await?;
    returning(&items, plan, Some(item), fetched).await
}

pub async fn update(items: Items, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    let (plan, arguments) = (ItemPlan::new(&items, root)?, &root.arguments);
    let condition = items.filter(arguments.whole("if")?, Purpose::Write)?;
    let item = items.update(id(arguments), patch(&items, arguments)?, &condition).await?;
    returning(&items, plan, item, fetched).await
}

pub async fn upsert(items: Items, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    let (plan, arguments) = (ItemPlan::new(&items, root)?, &root.arguments);
    let by = Vec::from_iter(arguments.list("by").iter().filter_map(Value::as_str));
    let item = items
        .upsert(&by, arguments.get("item").unwrap_or(&Value::Null), arguments.object("increment"))
        .await?;
    returning(&items, plan, item, fetched).await
}

pub async fn remove(items: Items, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    let (plan, arguments) = (ItemPlan::new(&items, root)?, &root.arguments);
    let condition = items.filter(arguments.whole("if")?, Purpose::Write)?;
    let item = items.remove(id(arguments), &condition).await?;
    returning(&items, plan, item, fetched).await
}

/// Answers a write's selection. If that fails outside a transaction, the error says that the write itself was applied.
async fn returning(items: &Items, plan: ItemPlan, item: Option<Item>, fetched: &Fetched) -> Result<Answer> {
    let stands = !items.is_in_transaction();
    let explain = move |error: Error| {
        if stands { error.at("The write was applied, but not its selection") } else { error }
    };
    let answer = plan.answer(item, fetched).await.map_err(explain)?;
    Ok(Box::new(move |output| answer(output).map_err(explain)))
}

pub async fn update_many(items: Items, root: &Selected) -> Result<Answer> {
    let (filter, patch) = (scope(&items, &root.arguments)?, patch(&items, &root.arguments)?);
    let count = items.update_many(&filter, patch, at_most(&root.arguments)?).await?;
    Ok(Box::new(move |output| output.value(&count)))
}

pub async fn remove_many(items: Items, root: &Selected) -> Result<Answer> {
    let count = items.remove_many(&scope(&items, &root.arguments)?, at_most(&root.arguments)?).await?;
    Ok(Box::new(move |output| output.value(&count)))
}

pub async fn put_many(items: Items, on_conflict: OnConflict, root: &Selected) -> Result<Answer> {
    let outcomes =
        items.put_many(root.arguments.list("items"), on_conflict, root.arguments.is_true("atomic")).await?;
    if let Some((at, error)) = rejections(&outcomes).next().filter(|_| items.is_in_transaction()) {
        return Err(error.clone().at(format_args!("items[{at}]")));
    }
    let ids = Value::from_iter(outcomes.iter().map(|item| item.as_ref().ok().map(Item::id)));
    let rejected = Value::from_iter(rejections(&outcomes).map(rejection));
    answer(root, json!({"applied": outcomes.iter().flatten().count(), "ids": ids, "rejected": rejected}))
}

/// The inputs that were at fault, without those that an atomic write undid for their sake.
fn rejections(outcomes: &[Result<Item>]) -> impl Iterator<Item = (usize, &Error)> {
    let errors = outcomes.iter().enumerate().filter_map(|(at, outcome)| Some((at, outcome.as_ref().err()?)));
    errors.filter(|(_, error)| error.code != Code::Aborted)
}

fn id(arguments: &Arguments) -> &str {
    arguments.text("id").unwrap_or_default()
}

fn at_most(arguments: &Arguments) -> Result<Option<i64>> {
    Ok(arguments.whole("atMost")?.and_then(Value::as_i64))
}

fn patch(items: &Items, arguments: &Arguments) -> Result<Patch> {
    items.patch(PatchInput {
        set: arguments.object("set"),
        increment: arguments.object("increment"),
        append: arguments.object("append"),
        pull: arguments.object("pull"),
    })
}

/// Which items a write of many is for.
fn scope(items: &Items, arguments: &Arguments) -> Result<Filter> {
    let filter = arguments.whole("filter")?;
    if filter.is_none() && !arguments.is_true("all") {
        refuse!(BadInput, "Give a filter, or all: true to touch every item of {}.", items.collection().name);
    }
    items.filter(filter, Purpose::Write)
}
