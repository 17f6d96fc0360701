//! The compound key, which keeps apart the sites that share a physical collection.

use bson::{Bson, Document, RawDocumentBuf, doc, rawdoc};

use crate::caller::Database;

/// The part of the key that all items of one collection in one database share.
#[derive(Clone, Copy)]
pub struct Prefix<'a> {
    pub site: &'a str,
    pub database: Database,
    pub collection: &'a str,
}

impl Prefix<'_> {
    /// MongoDB compares keys as bytes, so the order of the parts is fixed.
    pub fn raw_key(self, id: &str) -> RawDocumentBuf {
        rawdoc! {"site": self.site, "database": self.database.as_str(), "collectionName": self.collection, "_id": id}
    }

    pub fn key(self, id: impl Into<Bson>) -> Document {
        doc! {"site": self.site, "database": self.database.as_str(), "collectionName": self.collection, "_id": id.into()}
    }

    /// Matches the collection's items, through any index but the key's own.
    pub fn filter(self) -> Document {
        doc! {"_id.site": self.site, "_id.database": self.database.as_str(), "_id.collectionName": self.collection}
    }

    /// Matches the collection's items, through the key's own index.
    pub fn range(self) -> Document {
        doc! {"_id": {"$gt": self.key(Bson::MinKey), "$lt": self.key(Bson::MaxKey)}}
    }
}
