//! What a site stores about its writes, beside its items and metrics. It is moved, backed up and erased with them.
//!
//! Each pool has one ledger, and so has each dedicated site. An id is `<site key>@<section>@<name>`.

use allot_model::Database;
use bson::{Document, doc, oid::ObjectId};

#[derive(Clone, Copy)]
pub(crate) enum Section<'a> {
    /// For the collection of this key, what each item was when the two databases last had it alike.
    Baselines(&'a str),
    /// For the metric of this key, how much of each file has been recorded.
    Files(Database, u32),
    /// The answers to mutations that had a key.
    Receipts,
    /// What one bulk write has yet to do.
    Staged(ObjectId),
}

impl Section<'_> {
    pub fn id(self, site: &str, name: &str) -> String {
        format!("{}@{name}", self.stem(site))
    }

    /// Matches the documents whose names come after one, or all of them.
    pub fn after(self, site: &str, name: Option<&str>) -> Document {
        // `A` is the character after `@`.
        doc! {"_id": {"$gt": self.id(site, name.unwrap_or_default()), "$lt": self.stem(site) + "A"}}
    }

    /// The reverse of [`Self::id`].
    pub fn name<'i>(self, site: &str, id: &'i str) -> &'i str {
        id.get(self.stem(site).len() + 1..).unwrap_or_default()
    }

    fn stem(self, site: &str) -> String {
        match self {
            Self::Baselines(collection) => format!("{site}@baseline@{collection}"),
            Self::Files(database, metric) => format!("{site}@file@{database}@{metric}"),
            Self::Receipts => format!("{site}@receipt"),
            Self::Staged(bulk) => format!("{site}@staged@{bulk}"),
        }
    }
}

/// The bulk write that a document is staged for, if any.
pub(crate) fn staged_for(id: &str) -> Option<ObjectId> {
    let mut parts = id.split('@').skip(1);
    parts.next().filter(|section| *section == "staged").and(parts.next())?.parse().ok()
}

/// Matches the documents that count towards a site's usage: all but staged ones, whose ids sort last.
pub(crate) fn metered(site: &str) -> Document {
    doc! {"_id": {"$gte": format!("{site}@"), "$lt": format!("{site}@staged")}}
}
