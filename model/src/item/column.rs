//! What can be read of an item: one of its fields, or one of the system's.

use std::{borrow::Cow, sync::Arc};

use bson::{Bson, Document, doc};

use crate::definitions::{Field, FieldKey, FieldType, IndexSlot};

/// A field that a caller may read. [`crate::Viewer::column`] gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub place: Place,
    pub kind: FieldType,
    pub list: bool,
    pub slot: Option<IndexSlot>,
    /// Its values are in the index of (key, value) pairs.
    pub paired: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Id,
    Created,
    Updated,
    Revision,
    Owner,
    /// `_owner` as anyone but an admin sees it: null unless it equals the id given here, which is the caller's.
    OwnerSeenBy(Option<Arc<str>>),
    Field(FieldKey),
}

impl Column {
    pub const ID: Self = Self::system(Place::Id, FieldType::Reference);
    pub const CREATED: Self = Self::system(Place::Created, FieldType::DateTime);
    pub(crate) const UPDATED: Self = Self::system(Place::Updated, FieldType::DateTime);
    pub(crate) const REVISION: Self = Self::system(Place::Revision, FieldType::Int);
    pub const OWNER: Self =
        Self { place: Place::Owner, kind: FieldType::Reference, list: false, slot: None, paired: true };

    pub const fn system(place: Place, kind: FieldType) -> Self {
        Self { place, kind, list: false, slot: None, paired: false }
    }

    pub fn of(field: &Field) -> Self {
        let place = Place::Field(field.key);
        Self { place, kind: field.kind, list: field.list, slot: field.slot, paired: field.is_paired() }
    }

    /// The column's path in a stored item.
    pub fn path(&self) -> Cow<'static, str> {
        match &self.place {
            Place::Id => "_id._id".into(),
            Place::Created => "_createdDate".into(),
            Place::Updated => "_updatedDate".into(),
            Place::Revision => "_revision".into(),
            Place::Owner | Place::OwnerSeenBy(_) => "_owner".into(),
            Place::Field(key) => format!("f.{key}").into(),
        }
    }

    /// The `k` of the column's pairs.
    pub fn pair_key(&self) -> FieldKey {
        match self.place {
            Place::Field(key) => key,
            _ => FieldKey::OWNER,
        }
    }
}

/// The array in a stored item that has a (key, value) pair for its owner, its references and its indexed lists.
pub const PAIRS: &str = "r";

/// One element of [`PAIRS`].
pub fn pair(key: FieldKey, value: impl Into<Bson>) -> Document {
    doc! {"k": key.0, "v": value.into()}
}
