//! An item as it is stored. docs/architecture.md draws it.

use bson::{RawBsonRef, RawDocument, RawDocumentBuf, raw::RawElement};
use bytes::Bytes;
use mongodb::raw_batch_cursor::RawBatch;

use super::{Cell, Column, column::Place};
use crate::{Error, Result, definitions::FieldKey};

/// Raw BSON, which is read in place: often in the reply that brought it.
#[derive(Clone, Debug)]
pub struct Item(Bytes);

struct Reply(RawBatch);

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        self.0.as_raw_document().as_bytes()
    }
}

impl Item {
    pub(crate) fn new(stored: RawDocumentBuf) -> Self {
        Self(stored.into_bytes().into())
    }

    /// The documents of one of a cursor's replies, none of them copied.
    pub(crate) fn all_in(batch: RawBatch) -> Result<Vec<Self>> {
        let place = |stored: bson::error::Result<RawBsonRef<'_>>| {
            let stored = stored?.as_document().ok_or_else(|| Error::internal("a cursor gave no document"))?;
            let start =
                stored.as_bytes().as_ptr().addr() - batch.as_raw_document().as_bytes().as_ptr().addr();
            Ok(start..start + stored.as_bytes().len())
        };
        let places = batch.doc_slices()?.into_iter().map(place).collect::<Result<Vec<_>>>()?;
        let reply = Bytes::from_owner(Reply(batch));
        Ok(places.into_iter().map(|place| Self(reply.slice(place))).collect())
    }

    pub(crate) fn stored(&self) -> &RawDocument {
        RawDocument::from_bytes(&self.0).expect("it was a document when it was made")
    }

    pub(crate) fn key(&self) -> Option<&RawDocument> {
        self.stored().get_document("_id").ok()
    }

    pub fn id(&self) -> &str {
        self.key().and_then(|key| key.get_str("_id").ok()).unwrap_or_default()
    }

    /// A random number that each write replaces, and makes a condition of.
    pub(crate) fn stamp(&self) -> i64 {
        self.stored().get_i64("w").unwrap_or_default()
    }

    pub(crate) fn size(&self) -> usize {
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

    pub(crate) fn at(&self, place: &Place) -> Option<RawBsonRef<'a>> {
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

    /// Those that are stored, whether or not they are defined.
    pub(crate) fn field_keys(&self) -> impl Iterator<Item = FieldKey> {
        self.fields.iter().map(|field| field.0)
    }
}
