//! What a site has defined. One set of definitions serves both of its databases.

mod change;
mod collection;
mod copies;
mod declared;
mod declared_metric;
mod difference;
mod drafts;
mod field;
mod format;
mod history;
mod index;
mod inherit;
mod input;
mod metric;
mod pattern;
mod redefinition;
mod rules;
mod slots;
mod spelling;
mod traffic;
mod webhook;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::collection::{Collection, ImportKey};
pub use self::declared::Declared;
pub use self::declared_metric::NewMetric;
pub use self::difference::Difference;
pub(crate) use self::field::FormerType;
pub use self::field::{Collation, Field, FieldKey, FieldType, IndexKind, JsonText, OnRemove};
pub use self::format::Format;
pub use self::history::Retention;
pub use self::index::{CompoundIndex, IndexPart};
pub use self::inherit::TemplateLink;
pub use self::input::{
    CollectionChanges, FieldChange, NewCollection, NewField, NewKey, PermissionChanges, Setting,
};
pub use self::metric::{MetricChange, MetricDefinition, MetricDefinitions, SegmentSet, SetKey};
pub use self::pattern::Pattern;
pub use self::redefinition::{Definer, Redefinition, Wanted};
pub use self::rules::{DefinitionLimits, is_legal_name};
pub use self::slots::IndexSlot;
pub(crate) use self::spelling::upper;
pub use self::traffic::{Traffic, TrafficMetric};
pub use self::webhook::{ChangeKind, NewWebhook, Webhook};
use crate::{Error, Result, error, quoted};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definitions {
    pub collections: Vec<Arc<Collection>>,
    pub metrics: MetricDefinitions,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
    #[serde(default, skip_serializing_if = "Traffic::is_off")]
    pub traffic: Traffic,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<TemplateLink>,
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
        !self.webhooks.is_empty()
            || self.metrics.iter().any(|it| it.draft || it.users_by_combination || it.traffic.is_some())
            || self.collections.iter().any(|collection| collection.needs_format_2())
    }

    /// Adds the collection, or puts it in the place of its former self.
    pub fn put(&mut self, collection: Collection) -> Arc<Collection> {
        let collection = Arc::new(collection);
        match self.collections.iter_mut().find(|old| old.key == collection.key) {
            Some(old) => *old = collection.clone(),
            None => self.collections.push(collection.clone()),
        }
        collection
    }

    pub fn collection_by_key(&self, key: &str) -> Option<&Arc<Collection>> {
        self.collections.iter().find(|collection| collection.key == key)
    }
}

pub(crate) fn no_such_collection(name: &str) -> Error {
    error!(NotFound, "There is no collection {}.", quoted(name))
}
