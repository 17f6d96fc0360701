//! Reads a filter from its JSON, as one caller may phrase it.

use bson::{Bson, RawBsonRef};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::filter::{Comparison, Condition, Pattern, Test};
use crate::{
    Code, Limits, Result,
    definitions::{Collection, FieldType},
    items::{Column, Viewer, column::Place, value},
    quoted, refuse,
};

/// Keeps a filter, once compiled, well inside MongoDB's 16 MB for a command.
const MAX_OPERAND_BYTES: usize = 2 << 20;

/// What a filter is for, which decides what it may hold.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Purpose {
    /// Empty conditions are dropped.
    Read,
    /// As for a read, but of a reference only `_id` can be tested.
    Subscription,
    /// Empty conditions are refused, since dropping one would widen the write.
    Write,
    /// A collection's `visible`. As for a write, and a reference's `_id` is simply the stored one.
    Visibility,
}

pub(crate) struct Parser<'a> {
    viewer: Viewer<'a>,
    limits: &'a Limits,
    purpose: Purpose,
    conditions: usize,
    operand_bytes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(viewer: Viewer<'a>, limits: &'a Limits, purpose: Purpose) -> Self {
        Self { viewer, limits, purpose, conditions: 0, operand_bytes: 0 }
    }

    /// None for an empty condition.
    pub fn filter(&mut self, collection: &Collection, json: &Value) -> Result<Option<Condition>> {
        self.logic(json, &mut |parser, name, json| {
            let field = parser.field(collection, name, json);
            field.map_err(|error| {
                error.at(format_args!("{}.{}", collection.name, quoted(name).trim_matches('"')))
            })
        })
    }

    /// Every word, each in any string field.
    pub fn search(&mut self, collection: &Collection, text: &str) -> Result<Condition> {
        let strings = collection.fields_for(self.viewer.role).filter(|field| field.kind == FieldType::String);
        let columns = Vec::from_iter(strings.map(Column::of));
        let mut words = Vec::new();
        for word in text.split_whitespace().unique() {
            let test = Test::Text(Pattern::new("", self.text(word)?, ""));
            self.spend(1, word.len() * columns.len())?;
            let anywhere = columns.iter().map(|column| Condition::Test(column.clone(), test.clone()));
            words.push(Condition::Any(anywhere.collect()));
        }
        if words.len() * columns.len() > 10 * self.limits.max_filter_conditions {
            refuse!(
                LimitExceeded,
                "search has too many words for a collection with {} string fields.",
                columns.len()
            );
        }
        Ok(Condition::All(words))
    }

    /// Reads `_and`, `_or` and `_not`, and leaves every other member to `leaf`.
    fn logic(
        &mut self,
        json: &Value,
        leaf: &mut impl FnMut(&mut Self, &str, &Value) -> Result<Option<Condition>>,
    ) -> Result<Option<Condition>> {
        let mut parts = Vec::new();
        for (name, json) in object(json)? {
            self.spend(1, 0)?;
            parts.extend(match name.as_str() {
                "_not" => self.logic(json, leaf)?.map(Condition::negated),
                "_or" if json.as_array().is_some_and(Vec::is_empty) => Some(Condition::NOTHING),
                "_or" | "_and" => {
                    let each =
                        list(json).iter().map(|json| self.logic(json, leaf)).flatten_ok().try_collect()?;
                    self.join(each, if name == "_or" { Condition::Any } else { Condition::all })?
                }
                _ => leaf(self, name, json)?,
            });
        }
        self.join(parts, Condition::all)
    }

    fn join(
        &self,
        parts: Vec<Condition>,
        join: fn(Vec<Condition>) -> Condition,
    ) -> Result<Option<Condition>> {
        if parts.is_empty() && matches!(self.purpose, Purpose::Write | Purpose::Visibility) {
            refuse!(BadInput, "The filter holds an empty condition, which only a read may drop.");
        }
        Ok((!parts.is_empty()).then(|| join(parts)))
    }

    fn field(&mut self, collection: &Collection, name: &str, json: &Value) -> Result<Option<Condition>> {
        let column = self.viewer.column(collection, name)?;
        let field = collection.fields.iter().find(|field| field.name == name);
        let Some(target) = field.and_then(|field| field.references.as_ref()) else {
            return self.operators(&column, json);
        };
        let only_id = |tested: Column| {
            move |parser: &mut Self, name: &str, json: &Value| match name {
                "_id" => parser.operators(&tested, json),
                _ => refuse!(BadInput, "Here a reference can be filtered only by its _id."),
            }
        };
        let inner = match self.purpose {
            Purpose::Visibility => return self.logic(json, &mut only_id(column)),
            Purpose::Subscription => self.logic(json, &mut only_id(Column::ID))?,
            Purpose::Read | Purpose::Write => {
                self.filter(self.viewer.definitions.collection(target)?, json)?
            }
        };
        Ok(inner.map(|inner| {
            let unset = asks_for_no_id(&inner).then(|| is_unset(&column));
            let refers = Condition::Refers(column, target.clone(), Box::new(inner));
            unset.into_iter().fold(refers, |refers, unset| Condition::Any(vec![unset, refers]))
        }))
    }

    pub fn operators(&mut self, column: &Column, json: &Value) -> Result<Option<Condition>> {
        let operators = object(json)?;
        let path = operators.get("path").filter(|_| column.kind == FieldType::Json);
        let path = path.map(|path| self.json_path(path)).transpose()?;
        let test = |test| match column.kind {
            FieldType::Json => on(column, Test::Json(path.clone().unwrap_or_default(), Box::new(test))),
            _ => on(column, test),
        };
        let mut parts = Vec::new();
        for (operator, json) in operators.iter().filter(|(name, _)| path.is_none() || *name != "path") {
            if json.is_null() {
                refuse!(BadInput, "{operator} cannot take null. Use isNull to find missing values.");
            }
            let mut operands =
                || list(json).iter().map(|json| self.operand(column, json)).try_collect::<_, Vec<_>, _>();
            parts.push(match (operator.as_str(), json) {
                ("isNull", Value::Bool(true)) => test(Test::IsNull),
                ("isNull", Value::Bool(false)) => test(Test::IsNull).negated(),
                ("in", _) => test(Test::In(operands()?.into())),
                ("notIn", _) => test(Test::In(operands()?.into())).negated(),
                ("hasAll", _) => {
                    let each = operands()?;
                    self.spend(each.len(), 0)?;
                    let each = each.into_iter().map(|operand| test(Test::In([operand].into())));
                    let Some(all) = self.join(each.collect(), Condition::all)? else { continue };
                    all
                }
                ("eq", _) => test(Test::In([self.operand(column, json)?].into())),
                ("ne", _) => test(Test::In([self.operand(column, json)?].into())).negated(),
                ("gt", _) => test(Test::Compare(Comparison::Gt, self.operand(column, json)?)),
                ("gte", _) => test(Test::Compare(Comparison::Gte, self.operand(column, json)?)),
                ("lt", _) => test(Test::Compare(Comparison::Lt, self.operand(column, json)?)),
                ("lte", _) => test(Test::Compare(Comparison::Lte, self.operand(column, json)?)),
                (matcher @ ("contains" | "startsWith" | "endsWith"), Value::String(text))
                    if column.kind == FieldType::String =>
                {
                    let before = if matcher == "startsWith" { r"\A" } else { "" };
                    let after = if matcher == "endsWith" { r"\z" } else { "" };
                    test(Test::Text(Pattern::new(before, self.text(text)?, after)))
                }
                _ => refuse!(BadInput, "{} is no operator for this field and operand.", quoted(operator)),
            });
        }
        self.join(parts, Condition::all)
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

/// Tests a column as the caller sees it. A hidden owner has only two values, so the test is settled for both.
fn on(column: &Column, test: Test) -> Condition {
    let Place::OwnerSeenBy(caller) = &column.place else { return Condition::Test(column.clone(), test) };
    let mine =
        caller.as_deref().map_or(Condition::NOTHING, |caller| Condition::equals(Column::OWNER, caller));
    match (test.passes(caller.as_deref().map(RawBsonRef::String)), test.passes(None)) {
        (true, true) => Condition::default(),
        (true, false) => mine,
        (false, true) => mine.negated(),
        (false, false) => Condition::NOTHING,
    }
}

/// Whether a filter on a reference's target says `_id: {isNull: true}`, which no target can meet.
fn asks_for_no_id(condition: &Condition) -> bool {
    match condition {
        Condition::Test(column, Test::IsNull) => column.place == Place::Id,
        Condition::All(parts) => !parts.is_empty() && parts.iter().all(asks_for_no_id),
        Condition::Any(parts) => parts.iter().any(asks_for_no_id),
        _ => false,
    }
}

/// Matches a reference that holds no id, as an empty list of them does too.
fn is_unset(column: &Column) -> Condition {
    Condition::Test(column.clone(), Test::Compare(Comparison::Gte, "".into())).negated()
}

fn object(json: &Value) -> Result<&Map<String, Value>> {
    json.as_object().ok_or_else(|| {
        Code::BadInput
            .because("A condition is an object, such as {eq: 1}. Use isNull to find missing values.")
    })
}

/// As in GraphQL, one value stands for a list of it.
fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}
