//! A collection's definition.

use serde::{Deserialize, Serialize};

use super::{CustomIndex, Field, FieldKey, JsonText};
use crate::{Access, Code, Error, Result, Role, quoted};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    pub name: String,
    /// Names the collection in stored keys: its name, or `name~2` if a removed collection had that name.
    pub(crate) key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub fields: Vec<Field>,
    pub permissions: Permissions,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<CustomIndex>,
    pub revision: i32,
    /// The key of the field that was added last.
    pub(crate) last_field: FieldKey,
    /// What the definition will become once the stored items fit it. Writes must fit both; nobody sees it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next: Option<Box<Collection>>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Permissions {
    pub read: Access,
    pub insert: Access,
    pub update: Access,
    pub remove: Access,
    /// A filter. Items that do not match it exist for admins alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible: Option<JsonText>,
}

impl Collection {
    /// The fields that exist for a role.
    pub fn fields_for(&self, role: Role) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |field| field.is_readable_by(role))
    }

    /// A private field is as unknown to others as one that does not exist.
    pub fn field(&self, name: &str, role: Role) -> Result<&Field> {
        let found = self.fields_for(role).find(|field| field.name == name);
        found.ok_or_else(|| self.lacks(name))
    }

    /// Said alike of a field that is hidden and of one that does not exist.
    pub(crate) fn lacks(&self, name: &str) -> Error {
        Code::BadInput.because(format!("{} has no field {}.", self.name, quoted(name)))
    }

    pub fn is_readable_by(&self, role: Role) -> bool {
        self.permissions.read.admits(role)
    }

    pub fn is_usable_by(&self, role: Role) -> bool {
        let Permissions { read, insert, update, remove, .. } = self.permissions;
        [read, insert, update, remove].iter().any(|access| access.admits(role))
    }

    pub fn is_sortable_by(&self, name: &str) -> bool {
        matches!(name, "_id" | "_createdDate" | "_updatedDate")
            || self.fields.iter().any(|field| field.name == name && field.is_sortable())
    }

    /// Fields are in the order of their keys.
    pub(crate) fn field_by_key(&self, key: FieldKey) -> Option<&Field> {
        self.fields.binary_search_by_key(&key, |field| field.key).ok().map(|at| &self.fields[at])
    }

    pub(crate) fn fields_being_added(&self) -> impl Iterator<Item = &Field> {
        self.next.iter().flat_map(|next| &next.fields).filter(|field| self.field_by_key(field.key).is_none())
    }

    /// The fields that a write must satisfy. While the definition changes, a field may come twice.
    pub(crate) fn enforced_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().chain(self.next.iter().flat_map(|next| &next.fields))
    }
}
