//! The ranges of documents that together are a site.

use bson::{Bson, Document, RawBson, RawBsonRef, RawDocument, RawDocumentBuf, doc, raw::cstr};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    Database, Error, Result, definitions::Definitions, items::Prefix, placement::Home, shelf::Shelf,
};

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind")]
pub(crate) enum Part {
    Items { database: Database, collection: String },
    Splits,
    Inbox,
    Ledger,
}

/// Some of a part: first `stale` is deleted, then `documents` are inserted, in order.
#[derive(Deserialize, Serialize)]
pub(crate) struct Chunk {
    pub part: Part,
    /// Ids within the part, which do not name the site.
    pub stale: Vec<String>,
    pub documents: Vec<RawDocumentBuf>,
}

impl Part {
    /// The parts that every site has, whose ids are strings. The inbox comes before the splits, so that no fold
    /// can follow their erasure.
    pub const FIXED: [Self; 3] = [Self::Inbox, Self::Splits, Self::Ledger];

    pub fn all(definitions: &Definitions) -> Vec<Self> {
        let collections = definitions.collections.iter().cartesian_product(Database::BOTH);
        let items = collections.map(|(of, database)| Self::Items { database, collection: of.key.clone() });
        items.chain(Self::FIXED).collect()
    }

    pub fn is_in(&self, definitions: &Definitions) -> bool {
        match self {
            Self::Items { collection, .. } => definitions.collection_by_key(collection).is_some(),
            Self::Splits | Self::Inbox | Self::Ledger => true,
        }
    }

    pub fn shelf(&self, home: &Home) -> Shelf {
        match self {
            Self::Items { database, collection } => home.items(*database, collection),
            Self::Splits => home.splits.clone(),
            Self::Inbox => home.inbox.clone(),
            Self::Ledger => home.ledger.clone(),
        }
    }

    /// Matches the part's documents, through the index on `_id`.
    pub fn range(&self, site: &str) -> Document {
        match self.prefix(site) {
            Some(prefix) => prefix.range(),
            // `A` is the character after `@`.
            None => doc! {"_id": {"$gte": format!("{site}@"), "$lt": format!("{site}A")}},
        }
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
            Self::Splits | Self::Inbox | Self::Ledger => None,
        }
    }
}
