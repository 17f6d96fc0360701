//! The kinds of data that a site stores beside its items.
//!
//! This is the one list of them. Whatever is in it is placed, moved, backed up, measured and erased with its site.

use bson::{Document, doc};
use derive_more::Display;
use mongodb::IndexModel;
use serde::{Deserialize, Serialize};

use super::{indexes, ledger};

/// Each has a physical collection, named after it, in every pool and for every dedicated site. Its documents' ids
/// start with `<site key>@`.
#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
#[display(rename_all = "lowercase")]
pub(crate) enum DataKind {
    /// Events that wait to be folded into their splits.
    Inbox,
    /// The figures of metrics.
    Splits,
    /// See [`super::ledger`].
    Ledger,
    /// Earlier versions of items.
    History,
    /// Webhooks' messages.
    Outbox,
}

/// Which of a site's documents of one kind count towards its quota.
pub(super) enum Metered {
    Everything,
    Only(Document),
}

impl DataKind {
    /// In the order above, which is that of erasure: once the inbox is gone, no fold can write new splits.
    pub const ALL: [Self; 5] = [Self::Inbox, Self::Splits, Self::Ledger, Self::History, Self::Outbox];

    pub fn needs_format_2(self) -> bool {
        self > Self::Splits
    }

    /// Matches a site's documents of any of these kinds.
    pub fn range(site: &str) -> Document {
        ids_under(site)
    }

    pub fn indexes(self) -> Vec<IndexModel> {
        match self {
            Self::Inbox => indexes::of_inbox(),
            Self::Splits => Vec::new(),
            Self::Ledger => indexes::of_ledger(),
            Self::History => indexes::of_history(),
            Self::Outbox => indexes::of_outbox(),
        }
    }

    pub(super) fn metered(self, site: &str) -> Metered {
        match self {
            Self::Inbox | Self::Splits | Self::History | Self::Outbox => Metered::Everything,
            Self::Ledger => Metered::Only(ledger::metered(site)),
        }
    }
}

/// Matches the ids that start with `<owner>@`.
pub(crate) fn ids_under(owner: impl std::fmt::Display) -> Document {
    // `A` is the character after `@`.
    doc! {"_id": {"$gte": format!("{owner}@"), "$lt": format!("{owner}A")}}
}
