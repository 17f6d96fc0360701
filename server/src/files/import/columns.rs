//! Decides what becomes of each column: the id, a field that exists, a new field, or nothing.

use std::collections::HashMap;
use std::sync::Arc;

use allot_model::{Collection, Field, FieldType, Item, NewField, Place};
use allot_store::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::options::Fate;
use super::{ImportOptions, names::field_names};
use crate::files::cells::{Reading, Shape};
use crate::files::read::{Heading, find_column};
use crate::files::refusal;
use crate::files::survey::Survey;

/// A file that has all of these, and `ID`, comes from Wix.
const WIX_HEADERS: [(&str, &str); 3] =
    [("Owner", "_owner"), ("Created Date", "_createdDate"), ("Updated Date", "_updatedDate")];

/// A collection that an import goes into.
pub struct Existing {
    pub collection: Arc<Collection>,
    /// Its first items, which stand for all.
    pub first: Vec<Item>,
}

impl Existing {
    pub fn uses(&self, field: &Field) -> bool {
        self.first.iter().any(|item| item.row().at(&Place::Field(field.key)).is_some())
    }
}

/// A column that is imported.
pub struct Target {
    pub column: usize,
    /// The field's name.
    pub name: String,
    pub label: Option<String>,
    pub reading: Reading,
    /// What an empty cell stands for.
    pub empty: Value,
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
    pub options: &'a ImportOptions,
    pub existing: Option<&'a Existing>,
    pub zone: &'a TimeZone,
    pub notes: Vec<String>,
}

impl<'a> Columns<'a> {
    pub fn assign(&mut self) -> Result<Vec<Target>> {
        let headings = &self.survey.headings;
        let names = field_names(&headings.iter().map(|heading| heading.text.as_str()).collect_vec());
        let mut fates = self.declared_fates()?;
        let undecided = |fates: &HashMap<usize, Fate>| {
            let is_used = |column: usize| !headings[column].text.is_empty() || self.survey.filled(column) > 0;
            let is_open = |&column: &usize| matches!(fates.get(&column), None | Some(Fate::Field(_)));
            (0..headings.len()).filter(is_open).filter(|&column| is_used(column)).collect_vec()
        };
        let candidates = undecided(&fates).into_iter().filter(|&column| headings[column].text != "_id");
        let fields = self.match_fields(&candidates.collect_vec(), &names);
        self.add_wix_fates(&mut fates, &fields);
        let id = self.id_column(&fates, &fields)?;
        fates.extend(id.map(|column| (column, Fate::System("_id", FieldType::Reference))));
        let ordinary = undecided(&fates);

        let mut targets = Vec::<Target>::new();
        for (&column, fate) in fates.iter().sorted_by_key(|(column, _)| **column) {
            let &Fate::System(name, of) = fate else { continue };
            if let Some(other) = targets.iter().find(|target| target.name == name) {
                let (one, other) = (self.survey.title(other.column), self.survey.title(column));
                return Err(refusal(format!(
                    "The columns {one} and {other} would both be {name}. Skip one."
                )));
            }
            let reading = self.reading(column, of.into(), false)?;
            let (name, standing) = (name.to_owned(), Standing::System);
            targets.push(Target { column, name, label: None, reading, empty: Value::Null, standing });
        }
        let mut fields = self.match_fields(&ordinary, &names);
        for column in ordinary {
            let declared =
                if let Some(Fate::Field(shape)) = fates.remove(&column) { Some(shape) } else { None };
            targets.extend(match fields.remove(&column) {
                Some(field) => Some(self.existing_field(column, field, declared)?),
                None => self.new_field(column, &names[column], declared)?,
            });
        }
        self.note_empty_columns(&targets);
        Ok(targets)
    }

    fn note_empty_columns(&mut self, targets: &[Target]) {
        let survey = self.survey;
        let is_guessed = |target: &&Target| {
            matches!(target.standing, Standing::New(_)) && target.reading.shape == FieldType::String.into()
        };
        let mut empty = targets
            .iter()
            .filter(is_guessed)
            .map(|target| target.column)
            .filter(|&column| survey.filled(column) == 0);
        if let Some(first) = empty.next().filter(|_| survey.rows > 0) {
            self.notes.push(format!(
                "Empty columns become text: {}. For another type, use an option such as {}.",
                [first].into_iter().chain(empty).map(|column| survey.title(column)).join(", "),
                survey.field_option(first, "decimal"),
            ));
        }
    }

    /// What the options say, and what a header such as `_owner` does.
    fn declared_fates(&self) -> Result<HashMap<usize, Fate>> {
        let headings = &self.survey.headings;
        let headed =
            headings.iter().enumerate().filter_map(|(column, it)| Some((column, Fate::system(&it.text)?)));
        let mut fates: HashMap<_, _> = headed.collect();
        for declared in &self.options.field {
            let column = find_column(headings, &declared.column, "field")?;
            let is_system = Fate::system(&headings[column].text).is_some();
            if !(is_system && matches!(declared.fate, Fate::Field(_))) {
                fates.insert(column, declared.fate.clone());
            }
        }
        Ok(fates)
    }

    fn add_wix_fates(&self, fates: &mut HashMap<usize, Fate>, fields: &HashMap<usize, &Field>) {
        let headed = |header: &str| self.survey.headings.iter().position(|heading| heading.is_like(header));
        let columns: Option<Vec<_>> =
            WIX_HEADERS.iter().map(|(header, name)| headed(header).zip(Fate::system(name))).collect();
        for (column, fate) in columns.filter(|_| headed("ID").is_some()).into_iter().flatten() {
            if !fields.contains_key(&column) && !fates.values().contains(&fate) {
                fates.entry(column).or_insert(fate);
            }
        }
    }

    fn reading(&mut self, column: usize, shape: Shape, is_declared: bool) -> Result<Reading> {
        let reading = self.survey.reading(column, shape, is_declared, self.zone)?;
        self.notes.extend(self.survey.remarks(column, &reading, is_declared));
        Ok(reading)
    }

    fn existing_field(&mut self, column: usize, field: &Field, declared: Option<Shape>) -> Result<Target> {
        let shape = Shape { of: field.kind, list: field.list, references: field.references.clone() };
        if let Some(declared) = declared.as_ref().filter(|&declared| *declared != shape) {
            return Err(refusal(format!(
                "The field {} is of type {shape}, and an import cannot make it {declared}. Remove the field or \
                 the collection first, or import into another collection.",
                field.name
            )));
        }
        // In an export, an empty cell is a null that the item really had.
        let default = field.default.as_ref().filter(|_| !self.survey.is_export);
        Ok(Target {
            column,
            name: field.name.clone(),
            label: field.label.clone(),
            reading: self.reading(column, shape, declared.is_some())?,
            empty: default.map_or(Value::Null, |default| Value::clone(&default.0)),
            standing: Standing::Existing,
        })
    }

    /// A collection that exists gains a field only on request: a mistyped header must not pass unnoticed.
    fn new_field(&mut self, column: usize, name: &str, declared: Option<Shape>) -> Result<Option<Target>> {
        let survey = self.survey;
        let (inferred, note) = survey.infer(column);
        match (self.existing, &declared) {
            (Some(_), None) if survey.filled(column) == 0 => return Ok(None),
            (Some(Existing { collection, .. }), None) => {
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
        let is_declared = declared.is_some();
        Ok(Some(Target {
            column,
            name: name.to_owned(),
            label: Some(survey.headings[column].label.clone())
                .filter(|label| !label.is_empty() && label != name),
            reading: self.reading(column, declared.unwrap_or(inferred), is_declared)?,
            empty: Value::Null,
            standing: Standing::New(survey.field_option(column, "string")),
        }))
    }

    /// Pairs columns with the collection's fields, the surest likeness first.
    fn match_fields(&self, columns: &[usize], names: &[String]) -> HashMap<usize, &'a Field> {
        let headings = &self.survey.headings;
        let likenesses: [fn(&Field, &Heading, &str) -> bool; 4] = [
            |field, heading, _| field.name == heading.text,
            |field, heading, _| field.label.as_ref() == Some(&heading.label),
            |field, _, name| field.name == name,
            |field, _, name| field.name.replace('_', "").eq_ignore_ascii_case(&name.replace('_', "")),
        ];
        let mut free =
            self.existing.into_iter().flat_map(|existing| &existing.collection.fields).collect_vec();
        let mut matched = HashMap::new();
        for (alike, &column) in likenesses.into_iter().cartesian_product(columns) {
            if !matched.contains_key(&column)
                && let Some(position) =
                    free.iter().position(|field| alike(field, &headings[column], &names[column]))
            {
                matched.insert(column, free.remove(position));
            }
        }
        matched
    }
}
