//! What a site has defined. One set of definitions serves both of its databases.

mod change;
mod collection;
mod copies;
mod field;
mod format;
mod history;
mod index;
mod input;
mod metric;
mod pattern;
mod rules;
mod slots;
mod webhook;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::collection::{Collection, ImportKey};
pub use self::field::{Collation, Field, FieldKey, FieldType, IndexKind, JsonText, OnRemove};
pub use self::format::Format;
pub use self::history::Retention;
pub use self::index::{CompoundIndex, IndexPart};
pub use self::input::{
    CollectionChanges, FieldChange, NewCollection, NewField, NewKey, PermissionChanges, Setting,
};
pub use self::metric::{MetricChange, MetricDefinition, MetricDefinitions, SegmentSet, SetKey};
pub use self::pattern::Pattern;
pub use self::rules::{DefinitionLimits, is_legal_name};
pub use self::slots::IndexSlot;
pub use self::webhook::{ChangeKind, NewWebhook, Webhook};
use crate::{Error, Result, error, quoted};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definitions {
    pub collections: Vec<Arc<Collection>>,
    pub metrics: MetricDefinitions,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
    /// How often a collection of each name was removed, so that no successor gets its key.
    pub(crate) removed_collections: BTreeMap<String, u32>,
}

impl Definitions {
    pub fn collection(&self, name: &str) -> Result<&Arc<Collection>> {
        let found = self.collections.iter().find(|collection| collection.name == name);
        found.ok_or_else(|| no_such_collection(name))
    }

    /// Whether they have a setting that a server of format 1 would drop.
    pub fn need_format_2(&self) -> bool {
        !self.webhooks.is_empty() || self.collections.iter().any(|collection| collection.needs_format_2())
    }

    pub fn collection_by_key(&self, key: &str) -> Option<&Arc<Collection>> {
        self.collections.iter().find(|collection| collection.key == key)
    }
}

pub(crate) fn no_such_collection(name: &str) -> Error {
    error!(NotFound, "There is no collection {}.", quoted(name))
}
