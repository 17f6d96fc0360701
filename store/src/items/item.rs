//! An item as it is stored. docs/architecture.md draws it.

use std::sync::Arc;

use bson::{RawBsonRef, RawDocument, RawDocumentBuf};

use super::{Cell, Column, column::Place};
use crate::definitions::FieldKey;

/// Raw BSON, which is read in place.
#[derive(Clone, Debug)]
pub struct Item(Arc<RawDocumentBuf>);

impl Item {
    pub(crate) fn new(stored: RawDocumentBuf) -> Self {
        Self(Arc::new(stored))
    }

    pub(crate) fn stored(&self) -> &RawDocumentBuf {
        &self.0
    }

    pub(crate) fn key(&self) -> Option<&RawDocument> {
        self.0.get_document("_id").ok()
    }

    pub fn id(&self) -> &str {
        self.key().and_then(|key| key.get_str("_id").ok()).unwrap_or_default()
    }

    /// A random number that each write replaces, and makes a condition of.
    pub(crate) fn stamp(&self) -> i64 {
        self.0.get_i64("w").unwrap_or_default()
    }

    pub(crate) fn size(&self) -> usize {
        self.0.as_bytes().len()
    }

    /// Finds all of the item's values in one pass.
    pub fn row(&self) -> Row<'_> {
        let mut row = Row::default();
        for (name, value) in self.0.iter().flatten() {
            match (name.as_str(), value) {
                ("_id", RawBsonRef::Document(key)) => row.id = key.get("_id").ok().flatten(),
                ("_createdDate", _) => row.created = Some(value),
                ("_updatedDate", _) => row.updated = Some(value),
                ("_revision", _) => row.revision = Some(value),
                ("_owner", _) => row.owner = Some(value),
                ("f", RawBsonRef::Document(fields)) => {
                    let fields = fields.iter().flatten();
                    row.fields.reserve(8);
                    row.fields.extend(
                        fields.filter_map(|(key, value)| Some((FieldKey::parse(key.as_str())?, value))),
                    );
                    // Only copies for indexes follow.
                    break;
                }
                _ => {}
            }
        }
        row
    }
}

#[derive(Default)]
pub struct Row<'a> {
    pub(crate) id: Option<RawBsonRef<'a>>,
    pub(crate) created: Option<RawBsonRef<'a>>,
    pub(crate) updated: Option<RawBsonRef<'a>>,
    pub(crate) revision: Option<RawBsonRef<'a>>,
    pub(crate) owner: Option<RawBsonRef<'a>>,
    /// In the order of their keys.
    pub(crate) fields: Vec<(FieldKey, RawBsonRef<'a>)>,
}

impl<'a> Row<'a> {
    /// None for null.
    pub fn cell(&self, column: &Column) -> Option<Cell<'a>> {
        let stored = match &column.place {
            Place::Id => self.id,
            Place::Created => self.created,
            Place::Updated => self.updated,
            Place::Revision => self.revision,
            Place::Owner => self.owner,
            Place::OwnerSeenBy(caller) => self.owner.filter(|owner| owner.as_str() == caller.as_deref()),
            Place::Field(key) => {
                self.fields.binary_search_by_key(key, |field| field.0).ok().map(|at| self.fields[at].1)
            }
        };
        Some(Cell { kind: column.kind, stored: stored? })
    }
}
