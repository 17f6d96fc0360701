//! What a site has defined. One set of definitions serves both of its databases.

mod change;
mod collection;
mod field;
mod index;
mod input;
mod metric;
mod rules;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

pub(crate) use self::rules::Room;
pub use self::{
    collection::{Collection, Permissions},
    field::{Field, FieldKey, FieldType, IndexKind, JsonText, Slot},
    index::CustomIndex,
    input::{CollectionChanges, FieldChange, NewCollection, NewField, PermissionChanges, Setting},
    metric::{MetricChange, MetricDefinition, Metrics},
    rules::is_legal_name,
};
use crate::{Code, Result, Role, quoted};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definitions {
    pub collections: Vec<Arc<Collection>>,
    pub metrics: Metrics,
    /// How often a collection of each name was removed, so that no successor gets its key.
    pub(crate) removed_collections: BTreeMap<String, u32>,
}

impl Definitions {
    pub fn collection(&self, name: &str) -> Result<&Arc<Collection>> {
        let found = self.collections.iter().find(|collection| collection.name == name);
        found.ok_or_else(|| Code::NotFound.because(format!("There is no collection {}.", quoted(name))))
    }

    pub(crate) fn collection_by_key(&self, key: &str) -> Option<&Arc<Collection>> {
        self.collections.iter().find(|collection| collection.key == key)
    }

    /// Whether a role can read a field. A reference also needs its target to be readable.
    pub fn shows(&self, field: &Field, role: Role) -> bool {
        let is_readable =
            |target: &String| self.collection(target).is_ok_and(|target| target.is_readable_by(role));
        role == Role::Admin || field.is_readable_by(role) && field.references.as_ref().is_none_or(is_readable)
    }
}
