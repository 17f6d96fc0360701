//! Custom indexes.

use allot_model::{Collection, CompoundIndex};
use allot_store::{Result, operations};
use async_graphql::{Context, Enum, ID, InputObject, Object, SimpleObject};

use super::store;

#[derive(Default)]
pub struct IndexesMutation;

#[Object]
impl IndexesMutation {
    /// A custom index, for a site on dedicated storage. It follows the site to another cluster.
    async fn create_index(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] site: ID,
        #[graphql(desc = "The collection's name.")] collection: String,
        #[graphql(desc = "First those that filters test for equality, then those of the order.")] keys: Vec<
            IndexKeyInput,
        >,
        #[graphql(default, desc = "Whether no two items that have all the keys may agree in them.")]
        unique: bool,
    ) -> Option<Result<Index>> {
        let keys = Vec::from_iter(keys.into_iter().map(|key| (key.field, key.direction.into())));
        let created = operations::create_index(store(context), &site, &collection, &keys, unique).await;
        Some(created.map(|(collection, index)| Index::of(&collection, &index)))
    }

    /// False if the collection has no such index.
    async fn remove_index(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] site: ID,
        #[graphql(desc = "The collection's name.")] collection: String,
        #[graphql(desc = "The index's name.")] name: String,
    ) -> Option<Result<bool>> {
        Some(operations::remove_index(store(context), &site, &collection, &name).await)
    }
}

/// Which way a key runs.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Direction")]
enum Direction {
    /// The least first.
    Asc,
    /// The greatest first.
    Desc,
}

/// One key of a new index.
#[derive(InputObject)]
struct IndexKeyInput {
    /// A field that is neither a list nor JSON, or `_createdDate`, `_updatedDate` or `_owner`.
    field: String,
    /// Which way it runs.
    #[graphql(default_with = "Direction::Asc")]
    direction: Direction,
}

/// One key of an index.
#[derive(SimpleObject)]
struct IndexKey {
    /// The field's name.
    field: String,
    /// Which way it runs.
    direction: Direction,
}

/// A custom index.
#[derive(SimpleObject)]
pub struct Index {
    /// For `removeIndex`.
    name: String,
    /// The collection's name.
    collection: String,
    /// Its keys, in order.
    keys: Vec<IndexKey>,
    /// Whether no two items that have all the keys may agree in them.
    unique: bool,
}

impl Index {
    pub fn of(collection: &Collection, index: &CompoundIndex) -> Self {
        let key = |(field, direction): (&str, allot_model::Direction)| IndexKey {
            field: field.to_owned(),
            direction: direction.into(),
        };
        Self {
            name: index.name.clone(),
            collection: collection.name.clone(),
            keys: collection
                .names_in(index)
                .into_iter()
                .zip(index.keys.iter().map(|key| key.1))
                .map(key)
                .collect(),
            unique: index.unique,
        }
    }
}
