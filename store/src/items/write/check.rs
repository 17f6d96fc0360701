//! Finds out what saving some items would do, and writes nothing.

use bson::{Bson, doc};
use foldhash::HashMap;
use mongodb::options::FindOptions;
use serde_json::Value;

use crate::{
    Code, Result,
    definitions::{Field, IndexKind},
    items::{
        Column, Item, Items,
        query::{Condition, Route, Test},
        value::identity,
    },
    quoted,
    sites::Usage,
};

impl Items {
    /// For each input, why a save would refuse it, or else what it would add toward the site's quotas.
    /// Inputs are held against the stored items, and not against each other or a custom index.
    pub async fn check_many(&self, inputs: &[Value]) -> Result<Vec<Result<Usage>>> {
        self.visit.require_admin("save items")?;
        let mut items = Vec::from_iter(inputs.iter().map(|json| self.item(self.input(json)?.draft)));
        for field in self.collection.fields.iter().filter(|field| field.index == IndexKind::Unique) {
            self.refuse_taken(field, &mut items).await?;
        }
        let mut replaced = HashMap::default();
        if self.visit.has_quota() {
            let ids = items.iter().flatten().map(Item::id);
            let mut keep = |old: Item| {
                replaced.insert(old.id().to_owned(), old.size());
                Ok(true)
            };
            self.partition().find_by_ids(ids, &mut keep).await?;
        }
        let growth = |item: Item| Usage::growth(replaced.get(item.id()).copied(), item.size());
        Ok(items.into_iter().map(|item| item.map(growth)).collect())
    }

    /// Refuses each item whose value in a unique field belongs to a stored item with another id.
    async fn refuse_taken(&self, field: &Field, items: &mut [Result<Item>]) -> Result<()> {
        let (column, partition) = (Column::of(field), self.partition());
        let value = |item: &Item| Bson::try_from(item.row().cell(&column)?.stored).ok();
        let values = Vec::from_iter(items.iter().flatten().filter_map(value));
        if values.is_empty() {
            return Ok(());
        }
        let route = Route::choose(&partition, Condition::Test(column.clone(), Test::In(values.into())), None);
        let options = FindOptions::builder().projection(doc! {column.path(): 1}).build();
        let mut holders = HashMap::default();
        let mut keep = |holder: Item| {
            holders.extend(value(&holder).map(|held| (identity(&held), holder.id().to_owned())));
            Ok(true)
        };
        partition.find(route.filter(), route.hint(), options, &mut keep).await?;

        for result in items {
            let Ok(item) = result else { continue };
            let holder = value(item).and_then(|wanted| holders.get(&identity(&wanted)));
            if let Some(holder) = holder.filter(|holder| *holder != item.id()) {
                let fault = format!("The value must be unique, and is taken by the item {}.", quoted(holder));
                *result = Err(Code::AlreadyExists.because(fault).at(self.place(&field.name)));
            }
        }
        Ok(())
    }
}
