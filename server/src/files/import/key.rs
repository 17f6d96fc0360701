//! Decides how rows find their items, and refuses a file whose rows would double them.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use allot_model::{Field, FieldType, ImportKey, IndexKind, quoted};
use allot_store::{Result, operations::RowKey};
use itertools::Itertools;
use serde_json::Value;

use super::columns::{Columns, Existing, Standing, Target};
use super::options::Fate;
use crate::files::read::find_column;
use crate::files::{argument, refusal};

/// A column that ends in one of these likely tells the rows apart.
const KEY_WORDS: [&str; 10] =
    ["id", "sku", "handle", "slug", "email", "code", "key", "isbn", "number", "name"];
/// So many columns are tried as one to suggest, on so many rows.
const CANDIDATES: usize = 8;
const TRIED_ROWS: usize = 20_000;

/// A column by which rows find their items.
pub struct Key {
    pub column: usize,
    pub kind: RowKey,
}

impl Columns<'_> {
    /// `fields` has the field that each column would otherwise go to.
    pub(super) fn id_column(
        &mut self,
        fates: &HashMap<usize, Fate>,
        fields: &HashMap<usize, &Field>,
    ) -> Result<Option<usize>> {
        let survey = self.survey;
        let headed = |name: &str| {
            let is_open = |column: &usize| matches!(fates.get(column), None | Some(Fate::Field(_)));
            (0..survey.headings.len())
                .filter(is_open)
                .find(|&column| survey.header(column).eq_ignore_ascii_case(name))
        };
        let remembered = match self.remembered_key() {
            Some(ImportKey::Id(header)) => headed(header),
            _ => None,
        };
        let column = match self.options.id.as_deref() {
            Some("none") => return Ok(None),
            Some(wanted) => find_column(&survey.headings, wanted, "id")?,
            None => {
                return Ok(headed("_id").or(remembered).or_else(|| self.unasked_id(headed("id")?, fields)));
            }
        };
        let is_in_use =
            |field: &&&Field| self.existing.is_some_and(|it| it.fields_in_use.contains(&field.key));
        match fields.get(&column).filter(is_in_use) {
            Some(field) if Some(column) != remembered && !self.options.append => Err(refusal(format!(
                "The items have {} as a field, so its values may not be their ids, and each row would become a second \
                 item. Use --match {} in place of --id, or --append if the rows are new.",
                field.name,
                argument(&survey.header(column)),
            ))),
            _ => Ok(Some(column)),
        }
    }

    fn unasked_id(&mut self, column: usize, fields: &HashMap<usize, &Field>) -> Option<usize> {
        let empty = self.survey.rows - self.survey.filled(column);
        if empty > 0 && self.existing.is_none() {
            self.notes.push(format!(
                "The column {} is empty in {empty} of the rows, so it is a field. For ids, use --id {}.",
                self.survey.title(column),
                argument(&self.survey.header(column)),
            ));
            return None;
        }
        (!fields.contains_key(&column)).then_some(column)
    }

    fn remembered_key(&self) -> Option<&ImportKey> {
        self.existing?.collection.import_key.as_ref()
    }

    /// None if every row is a new item.
    pub fn key(&mut self, targets: &mut [Target]) -> Result<Option<Key>> {
        let (survey, options) = (self.survey, self.options);
        let id = targets.iter().find(|target| target.name == "_id").map(|target| target.column);
        let matched = match &options.matched {
            Some(wanted) => Some(find_column(&survey.headings, wanted, "match")?),
            None if options.id.is_some() || options.append => None,
            None if id.is_some_and(|id| survey.header(id) == "_id") => None,
            None => self.remembered_field(targets),
        };
        let key = match (matched.filter(|&column| Some(column) != id), id) {
            (Some(column), _) => Some(Key { column, kind: self.matched_field(column, targets)? }),
            (None, Some(column)) => Some(Key {
                column,
                kind: RowKey::Id { header: survey.header(column), is_named: options.id.is_some() },
            }),
            (None, None) => None,
        };
        self.refuse_doubling(key.as_ref(), targets)?;
        self.note_losses(key.as_ref(), targets);
        Ok(key)
    }

    fn remembered_field(&self, targets: &[Target]) -> Option<usize> {
        let Some(ImportKey::Field(key)) = self.remembered_key() else { return None };
        let name = &self.existing?.collection.field_by_key(*key)?.name;
        targets.iter().find(|target| target.name == *name).map(|target| target.column)
    }

    fn matched_field(&self, column: usize, targets: &mut [Target]) -> Result<RowKey> {
        let title = self.survey.title(column);
        let target =
            targets.iter_mut().find(|target| target.column == column && target.standing != Standing::System);
        let target = target
            .ok_or_else(|| refusal(format!("--match needs a field, and the column {title} is none.")))?;
        if target.standing != Standing::Existing && self.may_double().is_some() {
            return Err(refusal(format!(
                "No item has a value for the column {title}, so --match would find none. Match another column, or \
                 use --append if the rows are new."
            )));
        }
        // Rows must not find an item by the field's default.
        target.empty = Value::Null;
        Ok(RowKey::Field(target.name.clone()))
    }

    /// The collection, if it has items and nobody has said that the rows are new.
    fn may_double(&self) -> Option<&Existing> {
        self.existing.filter(|existing| existing.has_items && !self.options.append)
    }

    fn refuse_doubling(&self, key: Option<&Key>, targets: &[Target]) -> Result<()> {
        let keyless = self.survey.rows - key.map_or(0, |key| self.survey.filled(key.column));
        let Some(existing) = self.may_double().filter(|_| keyless > 0) else { return Ok(()) };
        let lack = match key {
            Some(key) => {
                format!("{keyless} of the rows have nothing in the column {}", self.survey.title(key.column))
            }
            None => "the rows have no ids".to_owned(),
        };
        let column = self.likely_key(existing, targets)?;
        Err(refusal(format!(
            "{} has items, and {lack}, so those rows could be there twice. To find each row's item, use --match {}. \
             If the rows are new, use --append.",
            existing.collection.name,
            column.map_or("COLUMN".to_owned(), |column| argument(&self.survey.header(column))),
        )))
    }

    /// A column that has another value in each row, and whose field, name or place suggests that this is no accident.
    fn likely_key(&self, existing: &Existing, targets: &[Target]) -> Result<Option<usize>> {
        let rank = |target: &Target| {
            let field = existing.collection.field(&target.name).ok()?;
            let is_whole = self.survey.filled(target.column) == self.survey.rows;
            let can_be = is_whole && !field.list && field.kind != FieldType::Json;
            let by_name = KEY_WORDS.iter().position(|word| field.name.to_lowercase().ends_with(word));
            let by_place = (target.column == 0).then_some(KEY_WORDS.len());
            let rank = if field.index == IndexKind::Unique {
                Some(0)
            } else {
                by_name.or(by_place).map(|at| at + 1)
            };
            Some((rank.filter(|_| can_be)?, target.column))
        };
        let ranked = targets.iter().filter_map(rank).sorted().take(CANDIDATES);
        let (mut candidates, hasher) =
            (ranked.map(|(_, column)| (column, HashSet::new())).collect_vec(), RandomState::new());
        self.survey.table.read(|row, _| {
            candidates.retain_mut(|(column, seen)| {
                seen.len() == TRIED_ROWS
                    || seen.insert(hasher.hash_one(row.cell(*column).map(|cell| &cell.text)))
            });
            Ok(())
        })?;
        Ok(candidates.first().map(|(column, _)| *column))
    }

    fn note_losses(&mut self, key: Option<&Key>, targets: &[Target]) {
        let (survey, Some(key)) = (self.survey, key) else { return };
        let (without, title) = (survey.rows - survey.filled(key.column), survey.title(key.column));
        if without > 0 {
            self.notes
                .push(format!("The column {title} is empty in {without} of the rows, which are new items."));
        }
        let fields = self.existing.iter().flat_map(|existing| &existing.collection.fields);
        let absent = fields.filter(|field| targets.iter().all(|target| target.name != field.name));
        let absent = absent.map(|field| quoted(&field.name)).join(", ");
        if self.options.replace && !absent.is_empty() && survey.rows > 0 {
            self.notes.push(format!(
                "The file has no column for {absent}: the items that it replaces lose those values."
            ));
        }
    }
}
