//! Spells a condition in MongoDB's query language.

use bson::{Bson, Document, bson, doc};

use super::filter::{Condition, Test};
use crate::items::Column;

impl Condition {
    pub(crate) fn compile(&self) -> Document {
        self.compile_with(&|column| column.path().into_owned())
    }

    /// `path` says where a column lies in the documents that are tested.
    pub(crate) fn compile_with(&self, path: &impl Fn(&Column) -> String) -> Document {
        let each = |parts: &[Self]| Vec::from_iter(parts.iter().map(|part| part.compile_with(path)));
        match self {
            Self::All(parts) => all(each(parts)),
            Self::Any(parts) if !parts.is_empty() => doc! {"$or": each(parts)},
            Self::Any(_) | Self::Refers(..) => doc! {"$expr": false},
            Self::Not(inner) => doc! {"$nor": [inner.compile_with(path)]},
            Self::Test(column, test) => test.compile(&path(column), column.list),
        }
    }
}

/// One flat document where no key repeats, which MongoDB plans faster than an `$and`.
pub(crate) fn all(parts: impl IntoIterator<Item = Document>) -> Document {
    let mut parts = parts.into_iter().filter(|part| !part.is_empty());
    let (mut flat, mut repeats) = (parts.next().unwrap_or_default(), Vec::new());
    for part in parts {
        match part.keys().any(|key| flat.contains_key(key)) {
            true => repeats.push(part),
            false => flat.extend(part),
        }
    }
    if repeats.is_empty() {
        return flat;
    }
    repeats.insert(0, flat);
    doc! {"$and": repeats}
}

/// Every operand stands under an operator, so none can be taken for one.
pub(crate) fn one_of(mut values: Vec<Bson>) -> Document {
    match values.len() {
        1 => doc! {"$eq": values.pop()},
        _ => doc! {"$in": values},
    }
}

impl Test {
    pub(crate) fn compile(&self, path: &str, list: bool) -> Document {
        match self {
            Self::IsNull => doc! {path: {"$eq": null}},
            Self::In(values) => doc! {path: one_of(values.to_vec())},
            Self::Compare(comparison, value) => doc! {path: {comparison.operator(): value}},
            Self::Text(pattern) => doc! {path: {"$regex": &pattern.source, "$options": "i"}},
            Self::Together(tests) if !list => all(tests.iter().map(|test| test.compile(path, false))),
            // A dotted path would also reach into arrays, and `$elemMatch` takes each operator only once.
            Self::Json(..) | Self::Together(_) if list => {
                let elements = doc! {"$ifNull": [format!("${path}"), [null]]};
                let passed = doc! {"$map": {"input": elements, "in": self.expression("$$this".into())}};
                doc! {"$expr": {"$anyElementTrue": [passed]}}
            }
            Self::Json(..) | Self::Together(_) => doc! {"$expr": self.expression(format!("${path}").into())},
        }
    }

    fn expression(&self, value: Bson) -> Bson {
        match self {
            Self::Json(path, test) => test.expression(
                path.iter().fold(value, |input, key| bson!({"$getField": {"field": key, "input": input}})),
            ),
            Self::IsNull => bson!({"$eq": [{"$ifNull": [value, null]}, null]}),
            Self::In(operands) => bson!({"$in": [value, {"$literal": operands.to_vec()}]}),
            Self::Compare(comparison, operand) => {
                let same_kind = match operand {
                    Bson::String(_) => doc! {"$eq": [{"$type": &value}, "string"]},
                    Bson::Boolean(_) => doc! {"$eq": [{"$type": &value}, "bool"]},
                    Bson::DateTime(_) => doc! {"$eq": [{"$type": &value}, "date"]},
                    _ => doc! {"$isNumber": &value},
                };
                bson!({"$and": [same_kind, {comparison.operator(): [value, {"$literal": operand}]}]})
            }
            Self::Text(pattern) => {
                bson!({"$regexMatch": {"input": value, "regex": {"$literal": &pattern.source}, "options": "i"}})
            }
            Self::Together(tests) => {
                bson!({"$and": Vec::from_iter(tests.iter().map(|test| test.expression(value.clone())))})
            }
        }
    }
}
