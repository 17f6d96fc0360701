//! Spells a condition in MongoDB's query language.

use allot_model::{Column, Condition, Test};
use bson::{Bson, Document, bson, doc};

pub(crate) fn compile(condition: &Condition) -> Document {
    compile_with(condition, &|column| column.path().into_owned())
}

/// `path` says where a column lies in the documents that are tested.
pub(crate) fn compile_with(condition: &Condition, path: &impl Fn(&Column) -> String) -> Document {
    let each = |parts: &[Condition]| Vec::from_iter(parts.iter().map(|part| compile_with(part, path)));
    match condition {
        Condition::All(parts) => all(each(parts)),
        Condition::Any(parts) if !parts.is_empty() => doc! {"$or": each(parts)},
        Condition::Any(_) => doc! {"$expr": false},
        Condition::Not(inner) => doc! {"$nor": [compile_with(inner, path)]},
        Condition::Test(column, test) => compile_test(test, &path(column), column.list),
        Condition::Refers(never) => match *never {},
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

/// Always uses an operator, so that a caller's value can never be read as one.
pub(crate) fn one_of(mut values: Vec<Bson>) -> Document {
    match values.len() {
        1 => doc! {"$eq": values.pop()},
        _ => doc! {"$in": values},
    }
}

pub(crate) fn compile_test(test: &Test, path: &str, list: bool) -> Document {
    match test {
        Test::IsNull => doc! {path: {"$eq": null}},
        Test::In(values) => doc! {path: one_of(values.to_vec())},
        Test::Compare(comparison, value) => doc! {path: {comparison.operator(): value}},
        Test::Text(pattern) => doc! {path: {"$regex": &pattern.source, "$options": "i"}},
        Test::Together(tests) if !list => all(tests.iter().map(|test| compile_test(test, path, false))),
        // A dotted path would also reach into arrays, and `$elemMatch` takes each operator only once.
        Test::Json(..) | Test::Together(_) if list => {
            let elements = doc! {"$ifNull": [format!("${path}"), [null]]};
            let passed = doc! {"$map": {"input": elements, "in": expression(test, "$$this".into())}};
            doc! {"$expr": {"$anyElementTrue": [passed]}}
        }
        Test::Json(..) | Test::Together(_) => doc! {"$expr": expression(test, format!("${path}").into())},
    }
}

fn expression(test: &Test, value: Bson) -> Bson {
    match test {
        Test::Json(path, test) => expression(
            test,
            path.iter().fold(value, |input, key| bson!({"$getField": {"field": key, "input": input}})),
        ),
        Test::IsNull => bson!({"$eq": [{"$ifNull": [value, null]}, null]}),
        Test::In(operands) => bson!({"$in": [value, {"$literal": operands.to_vec()}]}),
        Test::Compare(comparison, operand) => {
            let same_kind = match operand {
                Bson::String(_) => doc! {"$eq": [{"$type": &value}, "string"]},
                Bson::Boolean(_) => doc! {"$eq": [{"$type": &value}, "bool"]},
                Bson::DateTime(_) => doc! {"$eq": [{"$type": &value}, "date"]},
                _ => doc! {"$isNumber": &value},
            };
            bson!({"$and": [same_kind, {comparison.operator(): [value, {"$literal": operand}]}]})
        }
        Test::Text(pattern) => {
            bson!({"$regexMatch": {"input": value, "regex": {"$literal": &pattern.source}, "options": "i"}})
        }
        Test::Together(tests) => {
            bson!({"$and": Vec::from_iter(tests.iter().map(|test| expression(test, value.clone())))})
        }
    }
}
