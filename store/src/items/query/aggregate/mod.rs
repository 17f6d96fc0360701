//! Groups of items, and measures of each group.

mod run;

use allot_model::{
    Cell, Column, Condition, Decimal, Direction, FieldKey, FieldType, Form, Interval, Item, Parser, Place,
    Purpose, Test, natural, page_size, quoted, refuse, value,
};
use bson::{Bson, Document, RawBsonRef, RawDocumentBuf, bson, doc};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::{compile::compile_with, page::whole, period::Period};
use crate::{Error, Result, error, items::handle::Items};

/// MongoDB sorts by at most 32 keys, and the group's own key is always the last.
const MAX_KEYS: usize = 16;
const MAX_FIGURES: usize = 200;
/// More than the exponent of any decimal, so that a value times a zero of this many places still has decimal places.
const SHIFT: i64 = 400;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Measure {
    Key,
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

/// Names one measure of one field in an [`Aggregation`]'s groups.
#[derive(Clone, Copy, Debug)]
pub struct Figure(usize);

#[derive(Clone, Debug, Default)]
pub struct Aggregation {
    keys: Vec<Key>,
    /// A measure of [`Measure::Key`] has that key's position in place of a field's key.
    figures: Vec<(Measure, Column)>,
    /// Conditions on the groups. In them, the field with key n stands for figure n.
    having: Vec<Condition>,
    order: Vec<(Figure, Direction)>,
    /// None for all the groups, which must then fit a page.
    size: Option<usize>,
    skip: u64,
}

/// One of the names in `groupBy`.
#[derive(Clone, Debug)]
struct Key {
    name: String,
    column: Column,
    period: Option<Period>,
}

#[derive(Clone, Default)]
pub struct Group(RawDocumentBuf);

impl Key {
    /// `name` is a field's, which may be followed by a period, as in `day.month`.
    fn new(items: &Items, name: &str) -> Result<Self> {
        let (field, period) =
            name.split_once('.').map_or((name, None), |(field, period)| (field, Some(period)));
        let column = items.column(field)?;
        let interval = match (column.kind, period.map(str::parse)) {
            (FieldType::Json, _) => refuse!(BadInput, "{field} is JSON, which cannot be grouped by."),
            (_, None) => None,
            (FieldType::Date, Some(Ok(Interval::Hour))) => {
                refuse!(BadInput, "{field} is a DATE, which has no hour.")
            }
            (FieldType::Date | FieldType::DateTime, Some(Ok(interval))) => Some(interval),
            (FieldType::Date | FieldType::DateTime, Some(Err(_))) => {
                refuse!(BadInput, "{} names no period. Use year, month, week, day or hour.", quoted(name))
            }
            _ => refuse!(BadInput, "{field} is no DATE or DATETIME, and so has no periods."),
        };
        let period = interval.map(|interval| Period { interval, zone: items.handle.site().zone.clone() });
        Ok(Self { name: name.to_owned(), column, period })
    }

    fn value(&self, stored: Option<RawBsonRef<'_>>) -> Result<Value> {
        match (&self.period, stored) {
            (Some(period), Some(RawBsonRef::DateTime(start))) => period.label(start).map(Value::from),
            _ => shown(&self.column, stored),
        }
    }
}

impl Aggregation {
    pub fn new(items: &Items, group_by: &[&str], first: Option<i64>, offset: Option<i64>) -> Result<Self> {
        if group_by.len() > MAX_KEYS {
            refuse!(LimitExceeded, "groupBy may name {MAX_KEYS} fields.");
        }
        let keys = group_by.iter().unique().map(|name| Key::new(items, name)).try_collect()?;
        let size = first.map(|_| page_size("first", first, 0, items.limits())).transpose()?;
        Ok(Self { keys, size, skip: natural("offset", offset.unwrap_or(0))?, ..Self::default() })
    }

    /// Asks for a measure of each group.
    pub fn figure(&mut self, items: &Items, measure: Measure, field: Option<&str>) -> Result<Figure> {
        let column = match (measure, field) {
            (Measure::Count, None) => Column::ID,
            (Measure::Count, Some(_)) => refuse!(BadInput, "COUNT counts items, and takes no field."),
            (Measure::Key, _) => {
                let key = self.keys.iter().find_position(|key| field.is_none_or(|field| field == key.name));
                let (at, key) =
                    key.ok_or_else(|| error!(BadInput, "KEY needs a field that is in groupBy."))?;
                Column::system(Place::Field(FieldKey(at as i32)), key.column.kind)
            }
            (_, None) => refuse!(BadInput, "SUM, AVG, MIN and MAX need a field."),
            (_, Some(name)) => match items.column(name)? {
                column if column.list => refuse!(BadInput, "{name} is a list, which cannot be measured."),
                column if column.kind.is_number() => column,
                _ if matches!(measure, Measure::Sum | Measure::Avg) => {
                    refuse!(BadInput, "{name} is not a number.")
                }
                column
                    if column == Column::ID
                        || !matches!(column.kind, FieldType::Json | FieldType::Reference) =>
                {
                    column
                }
                _ => refuse!(BadInput, "{name} has no order, and so no least or greatest value."),
            },
        };
        let figure = (measure, column);
        if !self.figures.contains(&figure) {
            self.figures.push(figure.clone());
        }
        if self.figures.len() > MAX_FIGURES {
            refuse!(LimitExceeded, "An aggregate may have {MAX_FIGURES} different measures.");
        }
        Ok(Figure(self.figures.iter().take_while(|known| **known != figure).count()))
    }

    /// Keeps the groups whose figure passes a decimal filter.
    pub fn having(&mut self, items: &Items, figure: Figure, is: &Value) -> Result<()> {
        let (measure, column) = &self.figures[figure.0];
        if *measure != Measure::Count && !column.kind.is_number() {
            refuse!(BadInput, "having compares numbers, and this field holds none.");
        }
        if self.having.len() == MAX_FIGURES {
            refuse!(LimitExceeded, "having may hold {MAX_FIGURES} conditions.");
        }
        let tested = Column::system(Place::Field(FieldKey(figure.0 as i32)), FieldType::Decimal);
        let filter = Parser::new(items.viewer(), items.limits(), Purpose::Read).operators(&tested, is)?;
        let mut condition = filter.map(|filter| filter.resolve([])).transpose()?;
        if column.kind == FieldType::Float && *measure != Measure::Sum {
            condition.iter_mut().for_each(to_floats);
        }
        self.having.extend(condition);
        Ok(())
    }

    pub fn order_by(&mut self, figure: Figure, direction: Direction) -> Result<()> {
        if self.order.len() == MAX_KEYS {
            refuse!(LimitExceeded, "orderBy may hold {MAX_KEYS} keys.");
        }
        self.order.push((figure, direction));
        Ok(())
    }

    /// A group's `groupBy` fields and its values of them.
    pub fn key_of(&self, group: &Group) -> Result<Map<String, Value>> {
        let member = |(at, key): (usize, &Key)| {
            Ok((key.name.clone(), key.value(group.0.get_document("_id")?.get(format!("g{at}"))?)?))
        };
        self.keys.iter().enumerate().map(member).collect()
    }

    pub fn figure_of(&self, group: &Group, figure: Figure) -> Result<Value> {
        let (measure, column) = &self.figures[figure.0];
        let stored = group.0.get(format!("m{}", figure.0))?;
        Ok(match measure {
            Measure::Count => whole(&group.0, &format!("m{}", figure.0)).into(),
            Measure::Sum if is_rounded(stored, group.0.get(format!("z{}", figure.0))?) => {
                refuse!(
                    LimitExceeded,
                    "The sum has more than the 34 significant digits that MongoDB adds exactly."
                )
            }
            Measure::Sum => stored.and_then(value::number).map(String::from).into(),
            Measure::Avg => stored.and_then(value::number).map(|average| average.to_f64()).into(),
            _ => shown(column, stored)?,
        })
    }

    pub fn has_figures(&self) -> bool {
        !self.figures.is_empty()
    }

    /// The stages that make a group for each value of `key`.
    fn grouping(&self, key: Bson) -> [Document; 2] {
        let mut group = doc! {"_id": key};
        let mut finish = doc! {"_id": "$_id"};
        for (at, (measure, column)) in self.figures.iter().enumerate() {
            let (name, path) = (format!("m{at}"), format!("${}", column.path()));
            let accumulator = match measure {
                Measure::Key => doc! {"$first": format!("$g{}", column.pair_key().0)},
                Measure::Count => doc! {"$sum": 1},
                Measure::Sum => {
                    // The sum of no values is null, where MongoDB makes it the integer 0.
                    let is_decimal = doc! {"$eq": [{"$type": format!("${name}")}, "decimal"]};
                    finish.insert(&name, doc! {"$cond": [is_decimal, format!("${name}"), null]});
                    if column.kind == FieldType::Decimal {
                        group.insert(
                            format!("z{at}"),
                            doc! {"$sum": {"$multiply": [&path, Decimal::zero_with_places(SHIFT)]}},
                        );
                    }
                    // `$toDecimal` keeps 15 digits of a float, and all of its text.
                    let is_float = column.kind == FieldType::Float;
                    doc! {"$sum": {"$toDecimal": if is_float { bson!({"$toString": path}) } else { path.into() }}}
                }
                // As a decimal, a float would keep only 15 of its digits.
                Measure::Avg if column.kind == FieldType::Float => doc! {"$avg": path},
                Measure::Avg => doc! {"$avg": {"$toDecimal": path}},
                Measure::Min => doc! {"$min": sortable(column)},
                Measure::Max => doc! {"$max": sortable(column)},
            };
            group.insert(name, accumulator);
        }
        [doc! {"$group": group}, doc! {"$set": finish}]
    }

    fn selection(&self, limit: usize) -> [Document; 4] {
        let having = compile_with(&Condition::all(self.having.clone()), &|figure, _| {
            format!("m{}", figure.pair_key().0)
        });
        let mut sort = Document::new();
        for (figure, direction) in &self.order {
            sort.entry(format!("m{}", figure.0)).or_insert(direction.sign().into());
        }
        sort.insert("_id", 1);
        [
            doc! {"$match": having},
            doc! {"$sort": sort},
            doc! {"$skip": self.skip as i64},
            doc! {"$limit": limit as i64 + 1},
        ]
    }

    /// With no `groupBy` and no items there is one empty group, which MongoDB leaves out.
    fn empty_group(&self) -> Option<Group> {
        let counts = (0..).zip(&self.figures).filter(|(_, (measure, _))| *measure == Measure::Count);
        let zeros = Document::from_iter(counts.map(|(at, _)| (FieldKey(at).to_string(), 0.into())));
        let as_item = Item::new(doc! {"f": zeros}.try_into().ok()?);
        let row = as_item.row();
        let is_wanted = self.skip == 0 && self.having.iter().all(|condition| condition.matches(&row));
        is_wanted.then(Group::default)
    }
}

/// An expression for a column that sorts as the column does. A text with a sort key becomes `{key, text}`.
fn sortable(column: &Column) -> Bson {
    let (stored, key) = (format!("${}", column.path()), format!("${}", column.path_of(&column.order)));
    match column.order {
        Form::Value => stored.into(),
        _ if column.list => {
            let keyed = doc! {"key": {"$first": "$$this"}, "text": {"$last": "$$this"}};
            bson!({"$map": {"input": {"$zip": {"inputs": [key, stored]}}, "in": keyed}})
        }
        _ => bson!({"$cond": [&stored, {"key": key, "text": &stored}, null]}),
    }
}

/// The value of something that [`sortable`] gave.
fn shown(column: &Column, stored: Option<RawBsonRef<'_>>) -> Result<Value> {
    let stored = match stored {
        Some(RawBsonRef::Document(keyed)) => keyed.get("text")?,
        plain => plain,
    };
    serde_json::to_value(stored.map(|stored| Cell { kind: column.kind, stored })).map_err(Error::internal)
}

/// Whether MongoDB rounded a sum. `zero` adds up each value times a zero of [`SHIFT`] places, so it has `SHIFT` more
/// places than the exact sum needs.
fn is_rounded(sum: Option<RawBsonRef<'_>>, zero: Option<RawBsonRef<'_>>) -> bool {
    let places = |number: Option<RawBsonRef<'_>>| match number? {
        RawBsonRef::Decimal128(number) => Some(Decimal::places_of(number)),
        _ => None,
    };
    places(sum).zip(places(zero)).is_some_and(|(kept, needed)| kept < needed - SHIFT)
}

/// Turns the operands into floats. Compared as a decimal, 0.1 would not equal the float 0.1.
fn to_floats(condition: &mut Condition) {
    match condition {
        Condition::All(parts) | Condition::Any(parts) => parts.iter_mut().for_each(to_floats),
        Condition::Not(inner) => to_floats(inner),
        Condition::Test(_, test) => test_floats(test),
        Condition::Refers(never) => match *never {},
    }
}

fn test_floats(test: &mut Test) {
    let float = |operand: &Bson| value::number(value::as_raw(operand)).map(|number| number.to_f64()).into();
    match test {
        Test::In(operands) => *operands = Vec::<Bson>::from_iter(operands.iter().map(float)).into(),
        Test::Compare(_, operand) => *operand = float(operand),
        Test::Together(tests) => tests.iter_mut().for_each(test_floats),
        _ => {}
    }
}
