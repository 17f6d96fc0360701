//! Parses a filter's JSON. A caller can name only the fields that their role may see.

use std::borrow::Cow;

use bson::{Bson, RawBsonRef};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::condition::{Comparison, Condition, Test};
use super::reference::ReferenceField;
use super::unresolved::{Filter, Reference};
use crate::caller::Role;
use crate::compiled::{Model, ReverseField};
use crate::definitions::{Collection, FieldType};
use crate::item::{Column, Place, value};
use crate::limits::Limits;
use crate::permissions::{Bindings, Viewer};
use crate::text::{Form, Needle, Query, SearchMode, fold};
use crate::{Result, error, quoted, refuse};

/// Keeps a filter, once compiled, well inside MongoDB's 16 MB for a command.
const MAX_OPERAND_BYTES: usize = 2 << 20;

/// What a filter is for. That decides what it may hold, and never what it means.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Purpose {
    /// Empty conditions are dropped.
    Read,
    /// As for a read, but of a reference only `_id` can be tested.
    Subscription,
    /// Empty conditions are refused, and so are empty operands that everything would match.
    Write,
    /// A collection's `visible`. Empty conditions are refused, and of a reference only `_id` can be tested.
    Visibility,
    /// A grant's `where`. Empty conditions are refused.
    Grant,
}

/// What `search` asks for.
#[derive(Clone, Debug)]
pub enum Search {
    /// The collection has no search index, so each item is tested.
    Scan(Condition),
    Indexed(Query),
}

impl Collection {
    pub(crate) fn parse_visible(&self, bindings: Bindings<'_>, limits: &Limits) -> Result<Filter> {
        let Some(visible) = &self.permissions.visible else { return Ok(Filter::default()) };
        // The rule can test only the ids of other collections, so it needs none of their definitions.
        let nothing_else = Model::default();
        let mut parser =
            Parser::new(Viewer::admin(&nothing_else), limits, Purpose::Visibility).bound(bindings);
        parser.filter(self, &visible.0).map(Option::unwrap_or_default)
    }
}

pub struct Parser<'a> {
    viewer: Viewer<'a>,
    limits: &'a Limits,
    purpose: Purpose,
    /// Only a rule may have operands that stand for a claim or a time.
    bindings: Option<Bindings<'a>>,
    /// Inside an odd number of `_not`.
    is_negated: bool,
    conditions: usize,
    operand_bytes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(viewer: Viewer<'a>, limits: &'a Limits, purpose: Purpose) -> Self {
        Self { viewer, limits, purpose, bindings: None, is_negated: false, conditions: 0, operand_bytes: 0 }
    }

    pub(crate) fn bound(self, bindings: Bindings<'a>) -> Self {
        Self { bindings: Some(bindings), ..self }
    }

    /// None for an empty condition.
    pub fn filter(&mut self, collection: &Collection, json: &Value) -> Result<Option<Filter>> {
        self.logic(json, &mut |parser, name, json| {
            let field = parser.field(collection, name, json);
            field.map_err(|error| {
                error.at(format_args!("{}.{}", collection.name, quoted(name).trim_matches('"')))
            })
        })
    }

    /// Blank text matches every item.
    pub fn search(&mut self, collection: &Collection, text: &str, mode: SearchMode) -> Result<Search> {
        if fold(text).trim().is_empty() {
            return Ok(Search::Scan(Condition::default()));
        }
        if collection.search_revision.is_some() {
            self.check_length(text)?;
        }
        Ok(match collection.query(text, mode) {
            Some(query) if query.words.is_empty() => Search::Scan(Condition::NOTHING),
            Some(query) => Search::Indexed(query),
            None => Search::Scan(self.scan(collection, text, mode)?),
        })
    }

    /// Looks for each word anywhere in the string fields.
    fn scan(&mut self, collection: &Collection, text: &str, mode: SearchMode) -> Result<Condition> {
        let fields = self.viewer.model.fields(collection, self.viewer.role);
        let strings = Vec::from_iter(fields.filter(|field| field.kind == FieldType::String));
        let mut words = Vec::new();
        for word in text.split_whitespace().unique() {
            let test = self.text(word, false, false, strings.len())?;
            self.spend(1, 0)?;
            let anywhere = strings.iter().map(|field| {
                let form = if field.is_html() { Form::Text } else { Form::Value };
                Condition::Test(Column::of(field), test.clone().of(&form))
            });
            words.push(Condition::Any(anywhere.collect()));
        }
        Ok(if mode == SearchMode::All { Condition::All(words) } else { Condition::Any(words) })
    }

    /// Reads `_and`, `_or` and `_not`, and leaves every other member to `leaf`.
    fn logic(
        &mut self,
        json: &Value,
        leaf: &mut impl FnMut(&mut Self, &str, &Value) -> Result<Option<Filter>>,
    ) -> Result<Option<Filter>> {
        let mut parts = Vec::new();
        for (name, json) in object(json)? {
            self.spend(1, 0)?;
            parts.extend(match name.as_str() {
                "_not" => {
                    self.is_negated = !self.is_negated;
                    let inner = self.logic(json, leaf)?;
                    self.is_negated = !self.is_negated;
                    inner.map(Filter::negated)
                }
                "_or" if json.as_array().is_some_and(Vec::is_empty) => {
                    self.check_empty(name, json)?;
                    Some(Filter::NOTHING)
                }
                "_or" | "_and" => {
                    let each =
                        list(json).iter().map(|json| self.logic(json, leaf)).flatten_ok().try_collect()?;
                    self.join(each, if name == "_or" { Filter::Any } else { Filter::all })?
                }
                _ => leaf(self, name, json)?,
            });
        }
        self.join(parts, Filter::all)
    }

    fn join(&self, parts: Vec<Filter>, join: fn(Vec<Filter>) -> Filter) -> Result<Option<Filter>> {
        if parts.is_empty() && matches!(self.purpose, Purpose::Write | Purpose::Visibility | Purpose::Grant) {
            refuse!(BadInput, "The filter holds an empty condition, which only a read may drop.");
        }
        Ok((!parts.is_empty()).then(|| join(parts)))
    }

    fn field(&mut self, collection: &Collection, name: &str, json: &Value) -> Result<Option<Filter>> {
        let Viewer { model, role, .. } = self.viewer;
        if let Some(reverse) = model.reverse_fields(collection, role).find(|reverse| reverse.name == name) {
            return self.reverse_field(&reverse, json);
        }
        let column = self.viewer.column(collection, name)?;
        let field = collection.fields.iter().find(|field| field.name == name);
        let Some(target) = field.and_then(|field| field.references.as_ref()) else {
            return self.operators(&column, json);
        };
        let inner = match self.purpose {
            Purpose::Read | Purpose::Write | Purpose::Grant => {
                self.filter(self.viewer.model.collection(target)?, json)?
            }
            Purpose::Subscription | Purpose::Visibility => {
                self.logic(json, &mut |parser, name, json| match name {
                    "_id" => parser.operators(&Column::ID, json),
                    _ => refuse!(BadInput, "Here a reference can be filtered only by its _id."),
                })?
            }
        };
        let hides_ids = self.viewer.role != Role::Admin
            && !self.viewer.readable(self.viewer.model.collection(target)?)?.is_everything();
        Ok(inner.map(|inner| ReferenceField { column, target, hides_ids }.follow(inner)))
    }

    fn reverse_field(&mut self, reverse: &ReverseField<'_>, json: &Value) -> Result<Option<Filter>> {
        if matches!(self.purpose, Purpose::Subscription | Purpose::Visibility) {
            refuse!(BadInput, "Here a reverse reference cannot be filtered by.");
        }
        let (target, far) = (reverse.from.name.clone(), Column::of(reverse.reference));
        let refers = |filter: Filter| {
            Filter::Refers(Reference { near: Column::ID, target, far, filter: filter.into() })
        };
        Ok(self.filter(reverse.from, json)?.map(refers))
    }

    /// In a write, an operand that is empty by mistake must not make the filter match everything.
    fn check_empty(&self, operator: &str, operand: &Value) -> Result<()> {
        let matches_all = match operator {
            "contains" | "startsWith" | "endsWith" => {
                operand.as_str().is_some_and(|text| fold(text).is_empty())
            }
            "gte" => operand == "",
            "gt" => !self.is_negated && operand == "",
            "lt" | "lte" => self.is_negated && operand == "",
            "notIn" => list(operand).is_empty(),
            "in" | "_or" => self.is_negated && list(operand).is_empty(),
            _ => false,
        };
        if matches_all && self.purpose == Purpose::Write {
            refuse!(
                BadInput,
                "{operator} is empty, so every item would match. A write takes no such condition."
            );
        }
        Ok(())
    }

    pub fn operators(&mut self, column: &Column, json: &Value) -> Result<Option<Filter>> {
        let operators = object(json)?;
        let path = operators.get("path").filter(|_| column.kind == FieldType::Json);
        let path = path.map(|path| self.json_path(path)).transpose()?;
        let test = |test| match column.kind {
            FieldType::Json => on(column, Test::Json(path.clone().unwrap_or_default(), Box::new(test))),
            _ => on(column, test),
        };
        // Of a list, one element must pass all of `together`.
        let (mut parts, mut together) = (Vec::new(), Vec::new());
        for (operator, json) in operators.iter().filter(|(name, _)| path.is_none() || *name != "path") {
            let bound = self.bindings.map(|bindings| bindings.bind_for(operator, json, column.kind));
            let json = &*bound.unwrap_or(Ok(Cow::Borrowed(json)))?;
            if json.is_null() {
                refuse!(BadInput, "{operator} cannot take null. Use isNull to find missing values.");
            }
            self.check_empty(operator, json)?;
            match (operator.as_str(), json) {
                ("isNull", Value::Bool(true)) => parts.push(test(Test::IsNull)),
                ("isNull", Value::Bool(false)) => parts.push(test(Test::IsNull).negated()),
                ("ne", _) => parts.push(test(self.test(column, "eq", json)?).negated()),
                ("notIn", _) => parts.push(test(self.test(column, "in", json)?).negated()),
                ("hasAll", _) => {
                    self.spend(list(json).len(), 0)?;
                    let each = list(json)
                        .iter()
                        .map(|json| self.test(column, "eq", json).map(test))
                        .try_collect()?;
                    parts.extend(self.join(each, Filter::all)?);
                }
                _ => together.push(self.test(column, operator, json)?),
            }
        }
        parts.extend(
            if together.len() > 1 { Some(Test::Together(together)) } else { together.pop() }.map(test),
        );
        self.join(parts, Filter::all)
    }

    fn test(&mut self, column: &Column, operator: &str, json: &Value) -> Result<Test> {
        let mut compare = |comparison| {
            self.operand(column, json, &column.order)
                .map(|it| Test::Compare(comparison, it).of(&column.order))
        };
        Ok(match (operator, json) {
            ("gt", _) => compare(Comparison::Gt)?,
            ("gte", _) => compare(Comparison::Gte)?,
            ("lt", _) => compare(Comparison::Lt)?,
            ("lte", _) => compare(Comparison::Lte)?,
            ("eq" | "in", _) => {
                let given = if operator == "in" { list(json) } else { std::slice::from_ref(json) };
                let operands = given.iter().map(|json| self.operand(column, json, &column.equality));
                Test::In(operands.collect::<Result<Vec<_>>>()?.into()).of(&column.equality)
            }
            ("contains" | "startsWith" | "endsWith", Value::String(text))
                if column.kind == FieldType::String =>
            {
                self.text(text, operator == "startsWith", operator == "endsWith", 1)?
            }
            _ => refuse!(BadInput, "{} is no operator for this field and operand.", quoted(operator)),
        })
    }

    fn json_path(&mut self, json: &Value) -> Result<Vec<String>> {
        if list(json).len() > self.limits.max_depth {
            refuse!(LimitExceeded, "path is longer than the depth limit of {}.", self.limits.max_depth);
        }
        let keys = list(json).iter().map(|key| match key {
            Value::String(key) => self.spend(0, 8 * key.len()).map(|()| value::escape_key(key)),
            _ => refuse!(BadInput, "path is a list of object keys."),
        });
        keys.collect()
    }

    fn operand(&mut self, column: &Column, json: &Value, form: &Form) -> Result<Bson> {
        if json.is_array() || json.is_object() {
            refuse!(BadInput, "An operand is a string, a number or a boolean.");
        }
        self.spend(0, 16 + json.as_str().map_or(0, str::len))?;
        Ok(form.of(&value::parse(column.kind, json, self.limits)?))
    }

    /// `uses` is how often it will be in the command.
    fn text(&mut self, text: &str, at_start: bool, at_end: bool, uses: usize) -> Result<Test> {
        self.check_length(text)?;
        let needle = Needle::new(text, at_start, at_end)?;
        self.spend(0, uses * needle.regex.len()).map(|()| Test::Text(needle.into()))
    }

    fn check_length(&self, text: &str) -> Result<()> {
        if text.len() > self.limits.max_name_bytes {
            refuse!(LimitExceeded, "Text to look for may have {} bytes.", self.limits.max_name_bytes);
        }
        Ok(())
    }

    fn spend(&mut self, conditions: usize, operand_bytes: usize) -> Result<()> {
        self.conditions += conditions;
        self.operand_bytes += operand_bytes;
        if self.conditions > self.limits.max_filter_conditions {
            refuse!(LimitExceeded, "A filter may have {} conditions.", self.limits.max_filter_conditions);
        }
        if self.operand_bytes > MAX_OPERAND_BYTES {
            refuse!(LimitExceeded, "A filter's operands may take {} MiB in all.", MAX_OPERAND_BYTES >> 20);
        }
        Ok(())
    }
}

/// Tests a column as the caller sees it. To anyone but an admin, `_owner` is either their own id or null, so the test
/// is tried on those two values here.
fn on(column: &Column, test: Test) -> Filter {
    let Place::OwnerSeenBy(caller) = &column.place else { return Filter::Test(column.clone(), test) };
    let owned_by = |owner: Option<&str>| Filter::Test(Column::OWNER, Test::In(owner.map(Bson::from).into()));
    match (test.passes(caller.as_deref().map(RawBsonRef::String)), test.passes(None)) {
        (true, true) => owned_by(None).negated(),
        (true, false) => owned_by(caller.as_deref()),
        (false, true) => owned_by(caller.as_deref()).negated(),
        (false, false) => owned_by(None),
    }
}

fn object(json: &Value) -> Result<&Map<String, Value>> {
    json.as_object().ok_or_else(|| {
        error!(BadInput, "A condition is an object, such as {{eq: 1}}. Use isNull to find missing values.")
    })
}

/// As in GraphQL, one value stands for a list of it.
fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}
