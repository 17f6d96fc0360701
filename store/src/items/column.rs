//! What can be read of an item: one of its fields, or one of the system's.

use std::{borrow::Cow, sync::Arc};

use crate::definitions::{Field, FieldKey, FieldType, Slot};

/// A field that a caller may read. Only [`super::Items::column`] hands one out.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub(crate) place: Place,
    pub(crate) kind: FieldType,
    pub(crate) list: bool,
    pub(crate) slot: Option<Slot>,
    /// Its values are in the index of (key, value) pairs.
    pub(crate) paired: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Id,
    Created,
    Updated,
    Revision,
    Owner,
    /// The owner as a caller who is no admin sees it: null, unless it is the caller, whose id this holds.
    OwnerSeenBy(Option<Arc<str>>),
    Field(FieldKey),
}

impl Column {
    pub(crate) const ID: Self = Self::system(Place::Id, FieldType::Reference);
    pub(crate) const CREATED: Self = Self::system(Place::Created, FieldType::DateTime);
    pub(crate) const UPDATED: Self = Self::system(Place::Updated, FieldType::DateTime);
    pub(crate) const REVISION: Self = Self::system(Place::Revision, FieldType::Int);
    pub(crate) const OWNER: Self =
        Self { place: Place::Owner, kind: FieldType::Reference, list: false, slot: None, paired: true };

    pub(crate) const fn system(place: Place, kind: FieldType) -> Self {
        Self { place, kind, list: false, slot: None, paired: false }
    }

    pub(crate) fn of(field: &Field) -> Self {
        let place = Place::Field(field.key);
        Self { place, kind: field.kind, list: field.list, slot: field.slot, paired: field.is_paired() }
    }

    /// The column's path in a stored item.
    pub(crate) fn path(&self) -> Cow<'static, str> {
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
    pub(crate) fn pair_key(&self) -> FieldKey {
        match self.place {
            Place::Field(key) => key,
            _ => FieldKey::OWNER,
        }
    }
}
