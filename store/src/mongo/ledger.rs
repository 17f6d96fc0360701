//! What a site stores about its writes, beside its items and metrics. It is moved, backed up and erased with them.
//!
//! Each pool has one ledger, and so has each dedicated site. It is divided into [`super::Section`]s.

use bson::{Document, doc, oid::ObjectId};

/// The bulk write that a document is staged for, if any.
pub(crate) fn staged_for(id: &str) -> Option<ObjectId> {
    let mut parts = id.split('@').skip(1);
    parts.next().filter(|section| *section == "staged").and(parts.next())?.parse().ok()
}

/// Matches the documents that count towards a site's usage: all but staged ones, whose ids sort last.
pub(crate) fn metered(site: &str) -> Document {
    doc! {"_id": {"$gte": format!("{site}@"), "$lt": format!("{site}@staged")}}
}
