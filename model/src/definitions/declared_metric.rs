//! A metric as a file of definitions has it.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::declared::without_defaults;
use super::spelling::{decimal, upper};
use super::{MetricChange, MetricDefinition};
use crate::{Access, Decimal};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewMetric {
    pub name: String,
    #[serde(default)]
    segments: Vec<String>,
    #[serde(default)]
    combinations: Vec<Vec<String>>,
    #[serde(default)]
    users_by: Vec<String>,
    #[serde(default)]
    users_by_combination: bool,
    #[serde(default, with = "upper")]
    record: Access,
    #[serde(default, with = "upper")]
    read: Access,
    #[serde(default, deserialize_with = "decimal")]
    min_value: Option<Decimal>,
    #[serde(default, deserialize_with = "decimal")]
    max_value: Option<Decimal>,
    keep_months: Option<i32>,
}

impl NewMetric {
    pub(super) fn needs_format_2(&self) -> bool {
        self.users_by_combination
    }

    /// The segments that only the present metric has stay, since events add them.
    pub(super) fn change_of(&self, present: Option<&Arc<MetricDefinition>>) -> MetricChange {
        let (it, known) = (self.clone(), present.into_iter().flat_map(|metric| &metric.segments));
        let added = it.segments.iter().filter(|name| !known.clone().contains(name));
        MetricChange {
            segments: Some(known.clone().chain(added).cloned().collect()),
            name: it.name,
            combinations: Some(it.combinations),
            users_by: Some(it.users_by),
            users_by_combination: Some(it.users_by_combination),
            record: Some(it.record),
            read: Some(it.read),
            min_value: Some(it.min_value),
            max_value: Some(it.max_value),
            keep_months: Some(it.keep_months),
        }
    }
}

impl MetricDefinition {
    /// Without what is at its default.
    pub(super) fn declared(&self) -> Map<String, Value> {
        let it = self.clone();
        let declared = NewMetric {
            name: it.name,
            segments: it.segments,
            combinations: it.combinations,
            users_by: it.users_by,
            users_by_combination: it.users_by_combination,
            record: it.record,
            read: it.read,
            min_value: it.min_value,
            max_value: it.max_value,
            keep_months: it.keep_months,
        };
        without_defaults(&json!(declared), json!(NewMetric::default()))
    }
}
