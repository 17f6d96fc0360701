//! The runs of ids in a site's ledger, history and outbox. An id is `<site key>@<section>@<name>`.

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
    /// In the history, the earlier versions of the items of the collection of this key.
    Versions(Database, &'a str),
    /// In the outbox, all that the webhook of this key has: its state and its messages.
    Webhook(ObjectId),
    /// The messages alone.
    Messages(ObjectId),
}

impl Section<'_> {
    pub fn id(self, site: &str, name: &str) -> String {
        format!("{}@{name}", self.stem(site))
    }

    /// Matches the documents whose names come after one, or all of them.
    pub fn after(self, site: &str, name: Option<&str>) -> Document {
        self.between(site, name, None)
    }

    /// Matches the documents whose names lie strictly between two, either of which may be left out.
    pub fn between(self, site: &str, after: Option<&str>, before: Option<&str>) -> Document {
        // `A` is the character after `@`.
        let end = before.map_or_else(|| self.stem(site) + "A", |name| self.id(site, name));
        doc! {"_id": {"$gt": self.id(site, after.unwrap_or_default()), "$lt": end}}
    }

    /// The reverse of [`Self::id`].
    pub fn name<'i>(self, site: &str, id: &'i str) -> &'i str {
        id.get(self.stem(site).len() + 1..).unwrap_or_default()
    }

    /// The site's key and the webhook's, from an id in an outbox.
    pub fn webhook_of(id: &str) -> Option<(&str, ObjectId)> {
        let mut parts = id.split('@');
        Some((parts.next()?, parts.next()?.parse().ok()?))
    }

    /// The collection's key, from an id in a history.
    pub fn collection_of(id: &str) -> Option<&str> {
        id.split('@').nth(2)
    }

    fn stem(self, site: &str) -> String {
        match self {
            Self::Baselines(collection) => format!("{site}@baseline@{collection}"),
            Self::Files(database, metric) => format!("{site}@file@{database}@{metric}"),
            Self::Receipts => format!("{site}@receipt"),
            Self::Staged(bulk) => format!("{site}@staged@{bulk}"),
            Self::Versions(database, collection) => format!("{site}@{database}@{collection}"),
            Self::Webhook(webhook) => format!("{site}@{webhook}"),
            Self::Messages(webhook) => format!("{site}@{webhook}@message"),
        }
    }
}
