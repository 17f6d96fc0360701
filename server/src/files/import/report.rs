//! What an import tells its caller.

use allot_store::operations::ImportCounts;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Plan, columns::Standing};

#[derive(Debug, Deserialize, Serialize)]
pub struct Report {
    pub collection: String,
    pub created: bool,
    pub imported: u64,
    #[serde(flatten)]
    pub counts: ImportCounts,
    /// The header of the column by which rows found their items, or those of several with commas between them.
    pub r#match: Option<String>,
    pub columns: Vec<ColumnReport>,
    pub fields: Vec<FieldReport>,
    /// What was assumed, and the options that would say otherwise.
    pub notes: Vec<String>,
    /// In a dry run, the first rows as they would be stored.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Vec<Value>>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct ColumnReport {
    header: String,
    /// None for a column that is left out.
    field: Option<String>,
    r#type: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct FieldReport {
    pub name: String,
    pub label: Option<String>,
    /// As `--field` spells it.
    pub r#type: String,
}

impl Report {
    pub(super) fn of(plan: &Plan, created: bool, counts: ImportCounts, sample: Option<Vec<Value>>) -> Self {
        let skipped =
            |header: &String| ColumnReport { header: header.clone(), field: None, r#type: "skip".to_owned() };
        let (mut columns, mut fields) = (Vec::from_iter(plan.headers.iter().map(skipped)), Vec::new());
        for target in &plan.targets {
            let (name, r#type) = (target.name.clone(), target.reading.shape.to_string());
            let column = &mut columns[target.column];
            (column.field, column.r#type) = (Some(name.clone()), r#type.clone());
            if target.standing != Standing::System {
                fields.push(FieldReport { name, label: target.label.clone(), r#type });
            }
        }
        Self {
            collection: plan.collection.clone(),
            created,
            imported: plan.rows,
            counts,
            r#match: plan
                .key
                .as_ref()
                .map(|key| itertools::join(key.columns.iter().map(|&it| &plan.headers[it]), ", ")),
            columns,
            fields,
            notes: plan.notes.clone(),
            sample,
        }
    }
}
