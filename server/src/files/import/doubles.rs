//! Refuses a file whose rows would be in the collection twice: those with no key, and those whose keys have changed.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use allot_model::{Column, Field, FieldType, IndexKind, quoted};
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
        let titles = columns.iter().map(|&column| survey.title(column)).join(" or ");
        let lack = key.map(|_| format!("{keyless} of the rows have nothing in the column {titles}"));
        match self.may_double() {
            _ if keyless == 0 => {}
            None => self.notes.extend(lack.map(|lack| format!("{lack}, and are new items."))),
            Some(existing) => {
                let matched = match self.likely_key(existing, targets)? {
                    Some(column) => format!("--match {}, if that column tells items apart", argument(&survey.header(column))),
                    None => "--match COLUMN for one that tells items apart, or for each of several that do so together".into(),
                };
                return Err(refusal(format!(
                    "{} has items, and {}, so those rows could be there twice. To find each row's item, use \
                     {matched}. If the rows are new, use --append.",
                    existing.collection.name,
                    lack.as_deref().unwrap_or("the rows have no ids"),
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

/// Counts the rows that have a stored item's name, or another text that tells items apart, under another key.
#[derive(Clone, Default)]
pub struct Lookalikes {
    hasher: RandomState,
    key_names: Vec<String>,
    witnesses: Vec<Witness>,
    /// How many rows could look like the items that were looked at.
    most: u64,
}

/// A field in which nearly every item has a text of its own.
#[derive(Clone)]
struct Witness {
    name: String,
    header: String,
    /// A hash of each such text, with one of its item's key.
    keys: HashMap<u64, u64>,
    lookalikes: u64,
    first: Option<(u64, String)>,
}

impl Lookalikes {
    pub fn of(columns: &Columns, key: Option<&Key>, targets: &[Target]) -> Self {
        let (Some(Existing { collection, first }), Some(key)) = (columns.may_double(), key) else {
            return Self::default();
        };
        let (hasher, rows) = (RandomState::new(), first.iter().map(|item| item.row()).collect_vec());
        let key_names =
            if let RowKey::Fields(names) = &key.kind { names.clone() } else { vec!["_id".to_owned()] };
        let key_columns =
            key_names.iter().map(|name| collection.field(name).map_or(Column::ID, Column::of)).collect_vec();
        let keys = rows
            .iter()
            .map(|row| hasher.hash_one(key_columns.iter().map(|it| json!(row.cell(it))).collect_vec()));
        let keys = keys.collect_vec();
        let witness = |target: &Target| {
            let is_text = |field: &&Field| {
                field.kind == FieldType::String && !field.list && !key_names.contains(&field.name)
            };
            let column = Column::of(collection.field(&target.name).ok().filter(is_text)?);
            let texts = rows
                .iter()
                .zip(&keys)
                .filter_map(|(row, key)| Some((hasher.hash_one(row.cell(&column)?.stored.as_str()?), *key)));
            let own = texts
                .into_group_map()
                .into_iter()
                .filter_map(|(text, keys)| Some((text, keys.into_iter().exactly_one().ok()?)));
            let (keys, header) = (HashMap::from_iter(own), columns.survey.header(target.column));
            (10 * keys.len() >= 8 * rows.len()).then(|| Witness {
                name: target.name.clone(),
                header,
                keys,
                lookalikes: 0,
                first: None,
            })
        };
        let witnesses = targets.iter().filter_map(witness).take(CANDIDATES).collect();
        Self { hasher, key_names, witnesses, most: columns.survey.rows.min(rows.len() as u64) }
    }

    pub fn add(&mut self, item: &Value, row: u64) {
        for witness in &mut self.witnesses {
            let Some(text) = item[&witness.name].as_str() else { continue };
            let key = || self.hasher.hash_one(self.key_names.iter().map(|name| &item[name]).collect_vec());
            if witness.keys.get(&self.hasher.hash_one(text)).is_some_and(|its| *its != key()) {
                witness.lookalikes += 1;
                witness.first.get_or_insert_with(|| (row, quoted(text)));
                // The same customer on many new rows is not many items under new keys.
                witness.keys.remove(&self.hasher.hash_one(text));
            }
        }
    }

    /// A few may be namesakes, but not half of them.
    pub fn refuse_many(self) -> Result<()> {
        let is_many = |witness: &Witness| witness.lookalikes >= 2 && 2 * witness.lookalikes > self.most;
        let Some(Witness { name, header, first: Some((row, text)), .. }) =
            self.witnesses.into_iter().find(is_many)
        else {
            return Ok(());
        };
        Err(refusal(format!(
            "Most rows look like stored items under another {}: row {row} has the {name} {text}, as one of those has. To \
             change those items, use --match {}. If the rows are new, use --append.",
            self.key_names.join(" and "),
            argument(&header),
        )))
    }
}
