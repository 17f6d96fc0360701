//! Decides what becomes of each column: the id, a field that exists, a new field, or nothing.

use std::collections::HashMap;

use allot_model::{Collection, Field, FieldType, NewField, quoted};
use allot_store::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;

use super::{ImportOptions, names::field_names};
use crate::files::cells::{Reading, Shape};
use crate::files::read::{Heading, find_column};
use crate::files::refusal;
use crate::files::survey::Survey;

const SYSTEM_FIELDS: [(&str, FieldType); 3] = [
    ("_owner", FieldType::Reference),
    ("_createdDate", FieldType::DateTime),
    ("_updatedDate", FieldType::DateTime),
];

/// A column that is imported.
pub struct Target {
    pub column: usize,
    /// The field's name.
    pub name: String,
    pub label: Option<String>,
    pub reading: Reading,
    pub standing: Standing,
}

impl Target {
    /// The field that must be added for the column, if one must.
    pub fn new_field(&self) -> Option<NewField> {
        let Shape { of: kind, list, references } = self.reading.shape.clone();
        let (name, label) = (self.name.clone(), self.label.clone());
        matches!(self.standing, Standing::New(_)).then(|| NewField {
            name,
            kind,
            label,
            list,
            references,
            ..NewField::default()
        })
    }
}

#[derive(Clone, Eq, PartialEq)]
pub enum Standing {
    System,
    Existing,
    /// With the option that would make it text instead.
    New(String),
}

pub struct Columns<'a> {
    pub survey: &'a Survey<'a>,
    pub existing: Option<&'a Collection>,
    pub zone: &'a TimeZone,
    pub notes: Vec<String>,
}

impl Columns<'_> {
    pub fn assign(&mut self, options: &ImportOptions) -> Result<Vec<Target>> {
        let headings = &self.survey.headings;
        let declared: HashMap<usize, &Option<Shape>> = (options.field.iter())
            .map(|field| find_column(headings, &field.column, "field").map(|column| (column, &field.shape)))
            .try_collect()?;
        let id = id_column(headings, options.id.as_deref())?;

        let (mut targets, mut ordinary) = (Vec::new(), Vec::new());
        for (column, heading) in headings.iter().enumerate() {
            let system = SYSTEM_FIELDS.into_iter().find(|(name, _)| *name == heading.text);
            if declared.get(&column).is_some_and(|shape| shape.is_none()) {
                continue;
            } else if let Some((name, of)) =
                if id == Some(column) { Some(("_id", FieldType::Reference)) } else { system }
            {
                let reading = self.survey.reading(column, of.into(), self.zone)?;
                let standing = Standing::System;
                targets.push(Target { column, name: name.to_owned(), label: None, reading, standing });
            } else if !heading.text.is_empty() || self.survey.filled(column) > 0 {
                ordinary.push(column);
            }
        }

        let names = field_names(&headings.iter().map(|heading| heading.text.as_str()).collect_vec());
        let mut fields = self.match_fields(&ordinary, &names);
        for column in ordinary {
            let declared = declared.get(&column).copied().cloned().flatten();
            targets.extend(match fields.remove(&column) {
                Some(field) => Some(self.existing_field(column, field, declared)?),
                None => self.new_field(column, &names[column], declared)?,
            });
        }
        self.note_gaps(&targets);
        Ok(targets)
    }

    fn existing_field(&mut self, column: usize, field: Field, declared: Option<Shape>) -> Result<Target> {
        let shape = Shape { of: field.kind, list: field.list, references: field.references };
        if let Some(declared) = declared.as_ref().filter(|&declared| *declared != shape) {
            return Err(refusal(format!(
                "The field {} is of type {shape}, and an import cannot make it {declared}. Remove the field or \
                 the collection first, or import into another collection.",
                field.name
            )));
        }
        let reading = self.survey.reading(column, shape, self.zone)?;
        if declared.is_none() {
            self.notes.extend(self.survey.code_note(column, &reading));
        }
        Ok(Target { column, name: field.name, label: field.label, reading, standing: Standing::Existing })
    }

    /// A collection that exists gains a field only on request: a mistyped header must not empty the right one.
    fn new_field(&mut self, column: usize, name: &str, declared: Option<Shape>) -> Result<Option<Target>> {
        let survey = self.survey;
        let (inferred, note) = survey.infer(column);
        match (self.existing, &declared) {
            (Some(_), None) if survey.filled(column) == 0 => return Ok(None),
            (Some(collection), None) => {
                return Err(refusal(format!(
                    "{} has no field for the column {}. Use {} to add one, or {} to leave the column out.",
                    collection.name,
                    survey.title(column),
                    survey.field_option(column, &inferred.to_string()),
                    survey.field_option(column, "skip"),
                )));
            }
            (None, None) => self.notes.extend(note),
            (_, Some(_)) => {}
        }
        Ok(Some(Target {
            column,
            name: name.to_owned(),
            label: Some(survey.headings[column].label.clone())
                .filter(|label| !label.is_empty() && label != name),
            reading: survey.reading(column, declared.unwrap_or(inferred), self.zone)?,
            standing: Standing::New(survey.field_option(column, "string")),
        }))
    }

    /// Pairs columns with the collection's fields, the surest likeness first.
    fn match_fields(&self, columns: &[usize], names: &[String]) -> HashMap<usize, Field> {
        let headings = &self.survey.headings;
        let likenesses: [fn(&Field, &Heading, &str) -> bool; 4] = [
            |field, heading, _| field.name == heading.text,
            |field, heading, _| field.label.as_ref() == Some(&heading.label),
            |field, _, name| field.name == name,
            |field, _, name| field.name.replace('_', "").eq_ignore_ascii_case(&name.replace('_', "")),
        ];
        let mut free = self.existing.iter().flat_map(|collection| &collection.fields).collect_vec();
        let mut matched = HashMap::new();
        for (alike, &column) in likenesses.into_iter().cartesian_product(columns) {
            if !matched.contains_key(&column)
                && let Some(position) =
                    free.iter().position(|field| alike(field, &headings[column], &names[column]))
            {
                matched.insert(column, free.remove(position).clone());
            }
        }
        matched
    }

    fn note_gaps(&mut self, targets: &[Target]) {
        let survey = self.survey;
        let Some(id) = targets.iter().find(|target| target.name == "_id") else {
            if self.existing.is_some() && survey.rows > 0 {
                self.notes.push(
                    "With no column of ids, every row is a new item. To replace items, use --id.".into(),
                );
            }
            return;
        };
        let (without, title) = (survey.rows - survey.filled(id.column), survey.title(id.column));
        if without > 0 {
            self.notes
                .push(format!("The column {title} is empty in {without} of the rows, which get new ids."));
        }
        let fields = self.existing.iter().flat_map(|collection| &collection.fields);
        let absent = fields.filter(|field| targets.iter().all(|target| target.name != field.name));
        let absent = absent.map(|field| quoted(&field.name)).join(", ");
        if !absent.is_empty() && survey.rows > 0 {
            self.notes.push(format!(
                "The file has no column for {absent}: the items that it replaces lose those values."
            ));
        }
    }
}

fn id_column(headings: &[Heading], wanted: Option<&str>) -> Result<Option<usize>> {
    let headed = |name: &str| headings.iter().position(|heading| heading.text.eq_ignore_ascii_case(name));
    match wanted {
        Some("none") => Ok(None),
        Some(wanted) => find_column(headings, wanted, "id").map(Some),
        None => Ok(headed("_id").or_else(|| headed("id"))),
    }
}
