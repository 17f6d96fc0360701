//! What can be read of an item: one of its fields, or one of the system's.

use std::{borrow::Cow, sync::Arc};

use bson::{Bson, Document, doc};

use crate::definitions::{Field, FieldKey, FieldType, IndexSlot};
use crate::text::Form;

/// A field that a caller may read. [`crate::Viewer::column`] gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub place: Place,
    pub kind: FieldType,
    pub list: bool,
    pub slot: Option<IndexSlot>,
    /// Its values are in the index of (key, value) pairs.
    pub paired: bool,
    /// The forms in which its values are tested for equality, and ordered.
    pub equality: Form,
    pub order: Form,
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
    pub const UPDATED: Self = Self::system(Place::Updated, FieldType::DateTime);
    pub const REVISION: Self = Self::system(Place::Revision, FieldType::Int);
    pub const OWNER: Self = Self::system(Place::Owner, FieldType::Reference);

    pub const fn system(place: Place, kind: FieldType) -> Self {
        let paired = matches!(place, Place::Owner);
        Self { place, kind, list: false, slot: None, paired, equality: Form::Value, order: Form::Value }
    }

    pub fn of(field: &Field) -> Self {
        Self {
            place: Place::Field(field.key),
            kind: field.kind,
            list: field.list,
            slot: field.slot,
            paired: field.is_paired(),
            equality: field.equality(),
            order: field.order(),
        }
    }

    pub fn form_in_slot(&self) -> &Form {
        if self.slot.is_some_and(IndexSlot::is_unique) { &self.equality } else { &self.order }
    }

    /// Where a stored item has the column in one of its forms.
    pub fn path_of(&self, form: &Form) -> String {
        form.name(self.pair_key()).map_or_else(|| self.path().into_owned(), |name| format!("{FORMS}.{name}"))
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

/// The document in a stored item that has its texts' other forms.
pub(super) const FORMS: &str = "c";

/// The array in a stored item that has a (key, value) pair for its owner, its references and its indexed lists; and,
/// as strings, its entries in the search index.
pub const PAIRS: &str = "r";

/// One element of [`PAIRS`].
pub fn pair(key: FieldKey, value: impl Into<Bson>) -> Document {
    doc! {"k": key.0, "v": value.into()}
}
