//! Refuses a file whose rows would be in the collection twice: those with no key, and those whose keys have changed.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use allot_model::{Column, Field, FieldType, IndexKind};
use allot_store::{Result, operations::RowKey};
use itertools::Itertools;
use serde_json::{Value, json};

use super::columns::{Columns, Existing, Target};
use super::key::Key;
use crate::files::{argument, refusal};

/// A column that ends in one of these likely tells the rows apart.
const KEY_WORDS: [&str; 9] = ["id", "sku", "handle", "slug", "email", "code", "key", "isbn", "number"];
/// So many columns are tried as one that tells items apart, on so many rows.
const CANDIDATES: usize = 8;
const TRIED_ROWS: usize = 20_000;

impl<'a> Columns<'a> {
    /// The collection, if it has items and nobody has said that the rows are new.
    pub(super) fn may_double(&self) -> Option<&'a Existing> {
        self.existing.filter(|existing| !existing.first.is_empty() && !self.options.append)
    }

    pub fn refuse_keyless_rows(&mut self, key: Option<&Key>, targets: &[Target]) -> Result<()> {
        let (survey, columns) = (self.survey, key.map_or(&[][..], |key| &key.columns));
        let mut keyless =
            survey.rows - columns.iter().map(|&column| survey.filled(column)).max().unwrap_or(0);
        if keyless > 0 && columns.len() > 1 {
            keyless = 0;
            survey.table.read(|row, _| {
                keyless += u64::from(columns.iter().all(|&column| row.cell(column).is_none()));
                Ok(())
            })?;
        }
        let titles = columns.iter().map(|&column| survey.title(column)).join(" and ");
        let lack = key.map(|_| format!("column {titles} is empty in {keyless} of the rows"));
        match self.may_double() {
            _ if keyless == 0 => {}
            None => self.notes.extend(lack.map(|lack| format!("The {lack}, which are new items."))),
            Some(existing) => {
                let matched = match self.likely_key(existing, targets)? {
                    Some(column) => format!("--match {}, if that column tells items apart", argument(&survey.header(column))),
                    None => "--match COLUMN for one that tells items apart, or for each of several that do so together".into(),
                };
                return Err(refusal(format!(
                    "{} has items, and the {}, so those rows could be there twice. To find each row's item, use \
                     {matched}. If the rows are new, use --append.",
                    existing.collection.name,
                    lack.as_deref().unwrap_or("rows have no ids"),
                )));
            }
        }
        Ok(())
    }

    /// A column that has another value in each row, and whose field, name or place suggests that this is no accident.
    fn likely_key(&self, existing: &Existing, targets: &[Target]) -> Result<Option<usize>> {
        let rank = |target: &Target| {
            let field = existing.collection.field(&target.name).ok()?;
            let can_be = self.survey.filled(target.column) == self.survey.rows
                && !field.list
                && field.kind != FieldType::Json;
            let by_name = KEY_WORDS.iter().position(|word| field.name.to_lowercase().ends_with(word));
            let rank = by_name.or((target.column == 0).then_some(KEY_WORDS.len())).map(|at| at + 1);
            Some((
                (field.index == IndexKind::Unique).then_some(0).or(rank).filter(|_| can_be)?,
                target.column,
            ))
        };
        let ranked = targets.iter().filter_map(rank).sorted().take(CANDIDATES).collect_vec();
        let tried = ranked.iter().map(|(_, column)| *column).chain([0]).unique();
        let (mut seen, hasher) =
            (tried.map(|column| (column, HashSet::new())).collect_vec(), RandomState::new());
        self.survey.table.read(|row, _| {
            seen.retain_mut(|(column, seen)| {
                seen.len() == TRIED_ROWS
                    || seen.insert(hasher.hash_one(row.cell(*column).map(|cell| &cell.text)))
            });
            Ok(())
        })?;
        // Where the first column repeats, rows are the lines of orders or the like, and a product's code is no key.
        let differs = |column| seen.iter().any(|(distinct, _)| *distinct == column);
        Ok(ranked
            .into_iter()
            .find(|&(rank, column)| differs(column) && (rank == 0 || differs(0)))
            .map(|(_, column)| column))
    }
}

/// Looks for stored items that the file has with all their values, but under other keys.
#[derive(Clone, Default)]
pub struct Lookalikes {
    hasher: RandomState,
    key_names: Vec<String>,
    value_names: Vec<String>,
    /// The header of a text in which nearly all items differ. Without one, equal values may be chance.
    telling: Option<String>,
    /// For a hash of each item's values, a hash of its key, and the first row that has those values.
    items: HashMap<u64, (u64, Option<u64>)>,
    /// The keys that no row has had so far.
    absent: HashSet<u64>,
    /// How many rows could look like the items that were looked at.
    most: usize,
}

impl Lookalikes {
    pub fn of(columns: &Columns, key: Option<&Key>, targets: &[Target]) -> Self {
        let (Some(Existing { collection, first }), Some(key)) = (columns.may_double(), key) else {
            return Self::default();
        };
        let key_names =
            if let RowKey::Fields(names) = &key.kind { names.clone() } else { vec!["_id".to_owned()] };
        let others = targets.iter().filter(|target| !key_names.contains(&target.name));
        let others = others
            .filter_map(|target| Some((target.column, collection.field(&target.name).ok()?)))
            .collect_vec();
        let rows = first.iter().map(|item| item.row()).collect_vec();
        let is_telling = |field: &Field| {
            let column = Column::of(field);
            let texts = rows.iter().filter_map(|row| row.cell(&column)?.stored.as_str());
            field.kind == FieldType::String && 10 * texts.unique().count() >= 8 * rows.len()
        };
        let Some((telling, _)) = others.iter().find(|(_, field)| is_telling(field)) else {
            return Self::default();
        };
        let (hasher, value_names) =
            (RandomState::new(), others.iter().map(|(_, field)| field.name.clone()).collect_vec());
        let hashes = |names: &[String]| {
            let columns =
                names.iter().map(|name| collection.field(name).map_or(Column::ID, Column::of)).collect_vec();
            rows.iter()
                .map(|row| hasher.hash_one(columns.iter().map(|it| json!(row.cell(it))).collect_vec()))
                .collect_vec()
        };
        let (keys, values) = (hashes(&key_names), hashes(&value_names));
        Self {
            telling: Some(columns.survey.header(*telling)),
            items: values.into_iter().zip(keys.iter().map(|key| (*key, None))).collect(),
            absent: keys.into_iter().collect(),
            most: rows.len().min(columns.survey.rows as usize),
            hasher,
            key_names,
            value_names,
        }
    }

    pub fn add(&mut self, item: &Value, row: u64) {
        if self.absent.is_empty() {
            return;
        }
        let hash =
            |names: &[String]| self.hasher.hash_one(names.iter().map(|name| &item[name]).collect_vec());
        self.absent.remove(&hash(&self.key_names));
        if let Some((_, first)) = self.items.get_mut(&hash(&self.value_names)) {
            first.get_or_insert(row);
        }
    }

    /// A few may be twins, but not half of them.
    pub fn refuse_many(self) -> Result<()> {
        let rows = self
            .items
            .values()
            .filter_map(|(key, row)| row.filter(|_| self.absent.contains(key)))
            .collect_vec();
        let is_many = rows.len() >= 2 && 2 * rows.len() >= self.most;
        let Some((row, telling)) = rows.iter().min().zip(self.telling).filter(|_| is_many) else {
            return Ok(());
        };
        Err(refusal(format!(
            "Row {row} and many others have the values of a stored item, but another {}. To change those items, use \
             --match {}. If the rows are new, use --append.",
            self.key_names.join(" and "),
            argument(&telling),
        )))
    }
}
