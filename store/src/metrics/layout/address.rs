//! Document ids. All of a site's begin with its key, and nothing else in a document names the site.

use std::{fmt, ops::Range, sync::Arc};

use allot_model::{Database, Days, Month, SegmentSet, SetKey};
use bson::{Document, doc};
use derive_more::Display;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::split::Split;
use crate::catalog::id_of;

/// `<site key>@<database>@<metric key>@`, which begins the id of every split and parcel of a metric.
#[derive(Clone, Debug, Display, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct MetricPrefix(Arc<str>);

impl MetricPrefix {
    pub(crate) fn new(site_key: &str, database: Database, metric_key: u32) -> Self {
        Self(format!("{site_key}@{database}@{metric_key}@").into())
    }

    pub(crate) fn of_id(id: &str) -> Option<Self> {
        Some(Self(id[..=id.rfind('@')?].into()))
    }

    pub(crate) fn site_key(&self) -> &str {
        self.0.split('@').next().unwrap_or_default()
    }

    pub(crate) fn site_id(&self) -> &str {
        id_of(self.site_key())
    }

    pub(crate) fn metric_key(&self) -> Option<u32> {
        self.0.split('@').nth(2)?.parse().ok()
    }

    /// That of another metric of the same site and database.
    pub(crate) fn sibling(&self, metric_key: u32) -> Self {
        Self(format!("{}@{metric_key}@", self.0.split('@').take(2).format("@")).into())
    }

    /// Every id that goes on with `rest`.
    pub(crate) fn ids(&self, rest: impl fmt::Display) -> Range<String> {
        // Ids are ASCII, and DEL sorts after all of it.
        format!("{self}{rest}")..format!("{self}{rest}\x7f")
    }
}

/// What a group of 64 splits holds for one month: the tallies of a segment set's values, or their users.
#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Sheet {
    #[display("{}", _0.0)]
    Counters(SetKey),
    #[display("u{}", _0.0)]
    Users(SetKey),
}

impl Sheet {
    /// Its one document is the month's head, which every fold of the month rewrites.
    pub const TOTALS: Self = Self::Counters(SetKey::EMPTY);

    /// The sheets in which a set's events are counted, those for its [rest](SetKey::rest) included.
    pub fn of(set: &SegmentSet) -> impl Iterator<Item = Self> + use<> {
        let rest = Some(set.key.rest()).filter(|rest| *rest != set.key && set.key != SetKey::EMPTY);
        let (counters, users) = (set.counters, set.users);
        let of_key = move |key| [counters.then_some(Self::Counters(key)), users.then_some(Self::Users(key))];
        [set.key].into_iter().chain(rest).flat_map(of_key).flatten()
    }

    pub fn set(self) -> SetKey {
        let (Self::Counters(set) | Self::Users(set)) = self;
        set
    }
}

/// The (prefix, month) that names 64 documents.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct MonthKey {
    pub(crate) metric: MetricPrefix,
    pub(crate) sheet: Sheet,
    pub(crate) month: Month,
}

/// Some days of a sheet's month, or all of them. It is what a read asks for, and what is cached.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct MonthPart {
    pub(crate) key: MonthKey,
    pub(crate) days: Days,
}

impl MonthKey {
    pub(crate) fn id(&self, split: Split) -> String {
        format!("{}{}_{}_{split}", self.metric, self.sheet, self.month)
    }

    pub(crate) fn ids(&self) -> Range<String> {
        self.metric.ids(format_args!("{}_{}_", self.sheet, self.month))
    }

    /// The ids of the heads of all of a metric's months.
    pub(crate) fn heads(metric: &MetricPrefix) -> Range<String> {
        metric.ids(format_args!("{}_", Sheet::TOTALS))
    }

    /// `None` for an id that is no split's.
    pub(crate) fn of_id(id: &str) -> Option<Self> {
        let (sheet, month, _split) = id.rsplit('@').next()?.split('_').collect_tuple()?;
        let sheet = match sheet.strip_prefix('u') {
            Some(set) => Sheet::Users(SetKey(set.parse().ok()?)),
            None => Sheet::Counters(SetKey(sheet.parse().ok()?)),
        };
        Some(Self { metric: MetricPrefix::of_id(id)?, sheet, month: Month::parse(month)? })
    }
}

/// The condition that an id is in a range.
pub fn within(ids: Range<String>) -> Document {
    doc! { "$gte": ids.start, "$lt": ids.end }
}
