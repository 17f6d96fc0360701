//! Decides how rows find their items: by the option that says so, or else by `_id`, the remembered key, or `id`.

use std::collections::HashMap;

use allot_model::{Field, ImportKey, quoted};
use allot_store::{Result, operations::RowKey};
use itertools::Itertools;
use serde_json::Value;

use super::columns::{Columns, Standing, Target};
use super::options::Fate;
use crate::files::read::{Heading, find_column};
use crate::files::{argument, refusal};

/// The columns by which rows find their items.
pub struct Key {
    pub columns: Vec<usize>,
    pub kind: RowKey,
}

impl Columns<'_> {
    /// `fields` has the field that each column would otherwise go to.
    pub(super) fn id_column(
        &mut self,
        fates: &HashMap<usize, Fate>,
        fields: &HashMap<usize, &Field>,
    ) -> Result<Option<usize>> {
        let (survey, existing) = (self.survey, self.existing);
        // Items that have the column as a field did not take their ids from it.
        let rival =
            |column: usize| fields.get(&column).filter(|field| existing.is_some_and(|it| it.uses(field)));
        let find = |is_it: &dyn Fn(&Heading) -> bool| {
            let is_open = |column: &usize| matches!(fates.get(column), None | Some(Fate::Field(_)));
            survey.headings.iter().positions(is_it).find(is_open)
        };
        let Some(wanted) = self.options.id.as_deref() else {
            let remembered = match self.remembered_key() {
                Some(ImportKey::Id(header)) => {
                    find(&|it| it.is_like(header)).filter(|&it| rival(it).is_none())
                }
                _ => None,
            };
            let usual = find(&|it| it.text.eq_ignore_ascii_case("id")).filter(|it| !fields.contains_key(it));
            let own = find(&|it| it.text.eq_ignore_ascii_case("_id"));
            return Ok(own.or(remembered).or_else(|| usual.filter(|&column| self.may_hold_ids(column))));
        };
        if wanted == "none" {
            return Ok(None);
        }
        let column = find_column(&survey.headings, wanted, "id")?;
        match rival(column).filter(|_| !self.options.append) {
            None => Ok(Some(column)),
            Some(field) => Err(refusal(format!(
                "The items have {} as a field, so its values may not be their ids, and each row would become a second \
                 item. Use --match {} in place of --id, or --append if the rows are new.",
                field.name,
                argument(&survey.header(column)),
            ))),
        }
    }

    fn may_hold_ids(&mut self, column: usize) -> bool {
        let empty = self.survey.rows - self.survey.filled(column);
        let is_a_field = empty > 0 && self.existing.is_none();
        if is_a_field {
            self.notes.push(format!(
                "The column {} is empty in {empty} of the rows, so it is a field. For ids, use --id {}.",
                self.survey.title(column),
                argument(&self.survey.header(column)),
            ));
        }
        !is_a_field
    }

    fn remembered_key(&self) -> Option<&ImportKey> {
        self.existing?.collection.import_key.as_ref()
    }

    /// None if every row is a new item.
    pub fn key(&mut self, targets: &mut [Target]) -> Result<Option<Key>> {
        let (survey, options) = (self.survey, self.options);
        let id = targets.iter().find(|target| target.name == "_id").map(|target| target.column);
        let named = options.matched.iter().map(|wanted| find_column(&survey.headings, wanted, "match"));
        let mut columns: Vec<_> = named.process_results(|columns| columns.unique().collect())?;
        if columns.is_empty() && options.id.is_none() && id.is_none_or(|id| survey.header(id) != "_id") {
            columns = self.remembered_columns(targets).unwrap_or_default();
        }
        let key = match id {
            Some(id) if columns.is_empty() || columns == [id] => {
                let kind = RowKey::Id { header: survey.header(id), is_named: options.id.is_some() };
                Key { columns: vec![id], kind }
            }
            None if columns.is_empty() => return Ok(None),
            _ => {
                let names =
                    columns.iter().map(|&column| self.matched_field(column, targets)).try_collect()?;
                Key { columns, kind: RowKey::Fields(names) }
            }
        };
        self.note_losses(targets);
        Ok(Some(key))
    }

    fn remembered_columns(&self, targets: &[Target]) -> Option<Vec<usize>> {
        let Some(ImportKey::Fields(keys)) = self.remembered_key() else { return None };
        let column = |key| {
            let name = &self.existing?.collection.field_by_key(key)?.name;
            targets.iter().find(|target| target.name == *name).map(|target| target.column)
        };
        keys.iter().copied().map(column).collect()
    }

    fn matched_field(&self, column: usize, targets: &mut [Target]) -> Result<String> {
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
        Ok(target.name.clone())
    }

    fn note_losses(&mut self, targets: &[Target]) {
        let fields = self.existing.iter().flat_map(|existing| &existing.collection.fields);
        let absent = fields.filter(|field| targets.iter().all(|target| target.name != field.name));
        let absent = absent.map(|field| quoted(&field.name)).join(", ");
        if self.options.replace && !absent.is_empty() && self.survey.rows > 0 {
            self.notes.push(format!(
                "The file has no column for {absent}: the items that it replaces lose those values."
            ));
        }
    }
}
