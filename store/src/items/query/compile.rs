//! Spells a condition in MongoDB's query language.

use allot_model::{Column, Condition, Form, Test};
use bson::{Bson, Document, bson, doc};
use itertools::Itertools;

pub(crate) fn compile(condition: &Condition) -> Document {
    compile_with(condition, &Column::path_of)
}

/// `path` says where a form of a column lies in the documents that are tested.
pub(crate) fn compile_with(condition: &Condition, path: &impl Fn(&Column, &Form) -> String) -> Document {
    let each = |parts: &[Condition]| Vec::from_iter(parts.iter().map(|part| compile_with(part, path)));
    match condition {
        Condition::All(parts) => all(each(parts)),
        Condition::Any(parts) => any(each(parts)),
        Condition::Not(inner) => doc! {"$nor": [compile_with(inner, path)]},
        Condition::Test(column, test) => compile_test(test, &|form| path(column, form), column.list),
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

pub(super) fn any(mut parts: Vec<Document>) -> Document {
    match parts.len() {
        0 => doc! {"$expr": false},
        1 => parts.remove(0),
        _ => doc! {"$or": parts},
    }
}

/// Always uses an operator, so that a caller's value can never be read as one.
pub(crate) fn one_of(mut values: Vec<Bson>) -> Document {
    match values.len() {
        1 => doc! {"$eq": values.pop()},
        _ => doc! {"$in": values},
    }
}

/// `path_of` says where each form of the tested value lies.
pub(crate) fn compile_test(test: &Test, path_of: &dyn Fn(&Form) -> String, list: bool) -> Document {
    let path = path_of(&Form::Value);
    match test {
        Test::IsNull => doc! {path: {"$eq": null}},
        Test::In(values) => doc! {path: one_of(values.to_vec())},
        Test::Outside(values) if list => doc! {path: {"$elemMatch": {"$nin": values.to_vec()}}},
        Test::Outside(values) => doc! {path: {"$nin": values.to_vec(), "$ne": null}},
        Test::Compare(comparison, value) => doc! {path: {comparison.operator(): value}},
        Test::Text(needle) => doc! {path: {"$regex": &needle.regex}},
        Test::Of(form, test) => compile_test(test, &|_| path_of(form), list),
        Test::Together(tests) if !list => all(tests.iter().map(|test| compile_test(test, path_of, false))),
        // A dotted path would also reach into arrays, and `$elemMatch` takes each operator only once.
        Test::Json(..) | Test::Together(_) if list => {
            let tests = if let Test::Together(tests) = test { tests.as_slice() } else { &[] };
            let forms =
                tests.iter().map(|test| test.form_and_test().0).chain([&Form::Value]).unique().collect_vec();
            let lists = forms.iter().map(|form| format!("${}", path_of(form))).collect_vec();
            let elements = doc! {"$ifNull": [{"$zip": {"inputs": lists}}, [[null]]]};
            let element = |form: &Form| bson!({"$arrayElemAt": ["$$this", forms.iter().take_while(|it| **it != form).count() as i32]});
            doc! {"$expr": {"$anyElementTrue": [{"$map": {"input": elements, "in": expression(test, &element)}}]}}
        }
        Test::Json(..) | Test::Together(_) => {
            doc! {"$expr": expression(test, &|_| format!("${path}").into())}
        }
    }
}

fn expression(test: &Test, value_in: &dyn Fn(&Form) -> Bson) -> Bson {
    let value = value_in(&Form::Value);
    match test {
        Test::Json(path, test) => expression(test, &|_| {
            path.iter().fold(value.clone(), |input, key| bson!({"$getField": {"field": key, "input": input}}))
        }),
        Test::Of(form, test) => expression(test, &|_| value_in(form)),
        Test::Outside(operands) => {
            bson!({"$and": [{"$gt": [&value, null]}, {"$not": {"$in": [&value, {"$literal": operands.to_vec()}]}}]})
        }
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
        Test::Text(needle) => bson!({"$regexMatch": {"input": value, "regex": {"$literal": &needle.regex}}}),
        Test::Together(tests) => {
            bson!({"$and": Vec::from_iter(tests.iter().map(|test| expression(test, value_in)))})
        }
    }
}
