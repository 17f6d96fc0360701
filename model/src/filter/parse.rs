//! Parses a filter's JSON. A caller can name only the fields that their role may see.

use bson::{Bson, RawBsonRef};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::condition::{Comparison, Condition, Pattern, Test};
use super::reference::ReferenceField;
use super::unresolved::Filter;
use crate::caller::Role;
use crate::compiled::Model;
use crate::definitions::{Collection, FieldType};
use crate::item::{Column, Place, value};
use crate::limits::Limits;
use crate::viewer::Viewer;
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
}

impl Collection {
    /// The items that exist for anyone but an admin.
    pub(crate) fn parse_visible(&self, limits: &Limits) -> Result<Condition> {
        let Some(visible) = &self.permissions.visible else { return Ok(Condition::default()) };
        // The rule can test only the ids of other collections, so it needs none of their definitions.
        let nothing_else = Model::default();
        let mut parser = Parser::new(Viewer::admin(&nothing_else), limits, Purpose::Visibility);
        parser.filter(self, &visible.0)?.unwrap_or_default().resolve([])
    }
}

pub struct Parser<'a> {
    viewer: Viewer<'a>,
    limits: &'a Limits,
    purpose: Purpose,
    /// Inside an odd number of `_not`.
    is_negated: bool,
    conditions: usize,
    operand_bytes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(viewer: Viewer<'a>, limits: &'a Limits, purpose: Purpose) -> Self {
        Self { viewer, limits, purpose, is_negated: false, conditions: 0, operand_bytes: 0 }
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

    /// Matches the items that have every word of the text, each in any string field.
    pub fn search(&mut self, collection: &Collection, text: &str) -> Result<Filter> {
        let strings = self
            .viewer
            .model
            .fields(collection, self.viewer.role)
            .filter(|field| field.kind == FieldType::String);
        let columns = Vec::from_iter(strings.map(Column::of));
        let mut words = Vec::new();
        for word in text.split_whitespace().unique() {
            let test = Test::Text(Pattern::new("", self.text(word)?, ""));
            self.spend(1, word.len() * columns.len())?;
            let anywhere = columns.iter().map(|column| Filter::Test(column.clone(), test.clone()));
            words.push(Filter::Any(anywhere.collect()));
        }
        if words.len() * columns.len() > 10 * self.limits.max_filter_conditions {
            refuse!(
                LimitExceeded,
                "search has too many words for a collection with {} string fields.",
                columns.len()
            );
        }
        Ok(Filter::All(words))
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
        if parts.is_empty() && matches!(self.purpose, Purpose::Write | Purpose::Visibility) {
            refuse!(BadInput, "The filter holds an empty condition, which only a read may drop.");
        }
        Ok((!parts.is_empty()).then(|| join(parts)))
    }

    fn field(&mut self, collection: &Collection, name: &str, json: &Value) -> Result<Option<Filter>> {
        let column = self.viewer.column(collection, name)?;
        let field = collection.fields.iter().find(|field| field.name == name);
        let Some(target) = field.and_then(|field| field.references.as_ref()) else {
            return self.operators(&column, json);
        };
        let inner = match self.purpose {
            Purpose::Read | Purpose::Write => self.filter(self.viewer.model.collection(target)?, json)?,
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

    /// In a write, an operand that is empty by mistake must not make the filter match everything.
    fn check_empty(&self, operator: &str, operand: &Value) -> Result<()> {
        let matches_all = match operator {
            "contains" | "startsWith" | "endsWith" | "gte" => operand == "",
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
        Ok(match (operator, json) {
            ("eq", _) => Test::In([self.operand(column, json)?].into()),
            ("in", _) => {
                let operands = list(json).iter().map(|json| self.operand(column, json));
                Test::In(operands.collect::<Result<Vec<_>>>()?.into())
            }
            ("gt", _) => Test::Compare(Comparison::Gt, self.operand(column, json)?),
            ("gte", _) => Test::Compare(Comparison::Gte, self.operand(column, json)?),
            ("lt", _) => Test::Compare(Comparison::Lt, self.operand(column, json)?),
            ("lte", _) => Test::Compare(Comparison::Lte, self.operand(column, json)?),
            ("contains" | "startsWith" | "endsWith", Value::String(text))
                if column.kind == FieldType::String =>
            {
                let before = if operator == "startsWith" { r"\A" } else { "" };
                let after = if operator == "endsWith" { r"\z" } else { "" };
                Test::Text(Pattern::new(before, self.text(text)?, after))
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

    fn operand(&mut self, column: &Column, json: &Value) -> Result<Bson> {
        if json.is_array() || json.is_object() {
            refuse!(BadInput, "An operand is a string, a number or a boolean.");
        }
        self.spend(0, 16 + json.as_str().map_or(0, str::len))?;
        value::parse(column.kind, json, self.limits)
    }

    fn text<'t>(&mut self, text: &'t str) -> Result<&'t str> {
        if text.len() > self.limits.max_name_bytes {
            refuse!(LimitExceeded, "Text to look for may have {} bytes.", self.limits.max_name_bytes);
        }
        self.spend(0, text.len()).map(|()| text)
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
