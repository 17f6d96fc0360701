//! The parts of a site's data: each collection's items in each database, and each other kind of data.

use allot_model::{Database, Definitions, Prefix};
use bson::{Bson, Document, RawBson, RawBsonRef, RawDocument, RawDocumentBuf, doc, raw::cstr};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{kinds::DataKind, physical::PhysicalCollection, storage::SiteStorage};
use crate::{Error, Result};

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind")]
pub(crate) enum Part {
    Items {
        database: Database,
        collection: String,
    },
    #[serde(untagged)]
    Other {
        kind: DataKind,
    },
}

/// Some changes to a part: first the `stale` ids are deleted, then `documents` are inserted in order.
#[derive(Deserialize, Serialize)]
pub(crate) struct Chunk {
    pub part: Part,
    /// Ids within the part, which do not name the site.
    pub stale: Vec<String>,
    pub documents: Vec<RawDocumentBuf>,
}

impl Part {
    pub fn all(definitions: &Definitions) -> Vec<Self> {
        Self::items(definitions).into_iter().chain(DataKind::ALL.map(|kind| Self::Other { kind })).collect()
    }

    pub fn items(definitions: &Definitions) -> Vec<Self> {
        let collections = definitions.collections.iter().cartesian_product(Database::BOTH);
        collections.map(|(of, database)| Self::Items { database, collection: of.key.clone() }).collect()
    }

    pub fn is_in(&self, definitions: &Definitions) -> bool {
        match self {
            Self::Items { collection, .. } => definitions.collection_by_key(collection).is_some(),
            Self::Other { .. } => true,
        }
    }

    pub fn physical(&self, storage: &SiteStorage) -> PhysicalCollection {
        match self {
            Self::Items { database, collection } => storage.items(*database, collection),
            Self::Other { kind } => storage[*kind].clone(),
        }
    }

    /// Matches the part's documents, through the index on `_id`.
    pub fn range(&self, site: &str) -> Document {
        self.prefix(site).map_or_else(|| DataKind::range(site), Prefix::range)
    }

    /// Matches a site's items in a pool, whatever their collections.
    pub fn all_items(site: &str) -> Document {
        let bound = |database: Bson| doc! {"site": site, "database": database};
        doc! {"_id": {"$gt": bound(Bson::MinKey), "$lt": bound(Bson::MaxKey)}}
    }

    /// The stored `_id` for an id within the part.
    pub fn key(&self, site: &str, id: &str) -> RawBson {
        match self.prefix(site) {
            Some(prefix) => prefix.raw_key(id).into(),
            None => format!("{site}@{id}").into(),
        }
    }

    /// The reverse of [`Self::key`].
    pub fn id(document: &RawDocument) -> Result<&str> {
        let id = match document.get("_id")? {
            Some(RawBsonRef::Document(key)) => Some(key.get_str("_id")?),
            Some(RawBsonRef::String(key)) => key.split_once('@').map(|(_, id)| id),
            _ => None,
        };
        id.ok_or_else(|| Error::internal("a stored document has an _id that names no site"))
    }

    /// The same document under another `_id`.
    pub fn rekeyed(document: &RawDocument, key: RawBson) -> Result<RawDocumentBuf> {
        let mut copy = RawDocumentBuf::new();
        copy.append(cstr!("_id"), key);
        for entry in document {
            let (name, value) = entry?;
            if name.as_str() != "_id" {
                copy.append(name, value);
            }
        }
        Ok(copy)
    }

    fn prefix<'a>(&'a self, site: &'a str) -> Option<Prefix<'a>> {
        match self {
            Self::Items { database, collection } => Some(Prefix { site, database: *database, collection }),
            Self::Other { .. } => None,
        }
    }
}
