//! An item as it is stored. docs/architecture.md draws it.

use bson::{RawBsonRef, RawDocument, RawDocumentBuf, raw::RawElement, rawdoc};
use bytes::Bytes;

use super::column::{Column, Place};
use super::value::Cell;
use crate::{Result, definitions::FieldKey};

/// Stored only where it is not the `_createdDate`.
pub(super) const INSERTED: &str = "_inserted";

/// Raw BSON, which is read in place: often in the reply that brought it.
#[derive(Clone, Debug)]
pub struct Item(Bytes);

impl Item {
    pub fn new(stored: RawDocumentBuf) -> Self {
        Self(stored.into_bytes().into())
    }

    /// `stored` is a BSON document, inside a buffer that other items may share.
    pub fn shared(stored: Bytes) -> Self {
        Self(stored)
    }

    pub fn stored(&self) -> &RawDocument {
        RawDocument::from_bytes(&self.0).expect("it was a document when it was made")
    }

    pub fn key(&self) -> Option<&RawDocument> {
        self.stored().get_document("_id").ok()
    }

    pub fn id(&self) -> &str {
        self.key().and_then(|key| key.get_str("_id").ok()).unwrap_or_default()
    }

    /// A random number that each write replaces. A write applies only if the stamp is still the one that it read.
    pub fn stamp(&self) -> i64 {
        self.stored().get_i64("w").unwrap_or_default()
    }

    /// See [`super::Draft::inserted`].
    pub fn inserted(&self) -> bson::DateTime {
        let date = |name| self.stored().get_datetime(name);
        date(INSERTED).or_else(|_| date("_createdDate")).unwrap_or(bson::DateTime::MIN)
    }

    /// It stays when only the copies for indexes are brought up to date.
    pub fn revision(&self) -> i32 {
        self.stored().get_i32("_revision").unwrap_or(1)
    }

    /// The item without its site and its copies for indexes.
    pub fn bare(&self) -> RawDocumentBuf {
        let mut bare = rawdoc! {"_id": {"_id": self.id()}};
        for (name, value) in self.stored().iter().flatten().filter(|(name, _)| name.as_str() != "_id") {
            bare.append(name, value);
            if name.as_str() == "f" {
                break;
            }
        }
        bare
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Finds all of the item's values in one pass, and decodes none.
    pub fn row(&self) -> Row<'_> {
        let mut row = Row::default();
        for element in self.stored().iter_elements().map_while(Result::ok) {
            match element.key().as_str() {
                "_id" => row.key = Some(element),
                "_createdDate" => row.created = Some(element),
                "_updatedDate" => row.updated = Some(element),
                "_revision" => row.revision = Some(element),
                "_owner" => row.owner = Some(element),
                "f" => {
                    let Ok(RawBsonRef::Document(fields)) = element.value() else { break };
                    row.fields.reserve(16);
                    for field in fields.iter_elements().map_while(Result::ok) {
                        row.fields.extend(FieldKey::parse(field.key().as_str()).map(|key| (key, field)));
                    }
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
    key: Option<RawElement<'a>>,
    created: Option<RawElement<'a>>,
    updated: Option<RawElement<'a>>,
    revision: Option<RawElement<'a>>,
    owner: Option<RawElement<'a>>,
    /// In the order of their keys.
    fields: Vec<(FieldKey, RawElement<'a>)>,
}

impl<'a> Row<'a> {
    /// None for null.
    pub fn cell(&self, column: &Column) -> Option<Cell<'a>> {
        Some(Cell { kind: column.kind, stored: self.at(&column.place)? })
    }

    pub fn at(&self, place: &Place) -> Option<RawBsonRef<'a>> {
        let value = |element: &Option<RawElement<'a>>| element.as_ref()?.value().ok();
        match place {
            Place::Id => value(&self.key)?.as_document()?.get("_id").ok()?,
            Place::Created => value(&self.created),
            Place::Updated => value(&self.updated),
            Place::Revision => value(&self.revision),
            Place::Owner => value(&self.owner),
            Place::OwnerSeenBy(caller) => {
                value(&self.owner).filter(|owner| owner.as_str() == caller.as_deref())
            }
            Place::Field(key) => {
                let at = self.fields.binary_search_by_key(key, |field| field.0).ok()?;
                self.fields[at].1.value().ok()
            }
        }
    }

    /// The keys of the fields that the item has values for, including removed fields.
    pub(crate) fn field_keys(&self) -> impl Iterator<Item = FieldKey> {
        self.fields.iter().map(|field| field.0)
    }
}
