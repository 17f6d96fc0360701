//! The names and types under which a site's collections and fields appear in GraphQL.

use allot_model::{Field, FieldType, IndexKind};
use apollo_compiler::{Name, Node, ast::Type};

/// `T_Item` for `albums` is `Albums_Item`.
pub fn type_name(pattern: &str, collection: &str) -> Name {
    let Some(kind) = pattern.strip_prefix("T_") else { return name(pattern) };
    let (initial, rest) = collection.split_at(1);
    name(&format!("{}{rest}_{kind}", initial.to_ascii_uppercase()))
}

fn scalar(kind: FieldType) -> &'static str {
    match kind {
        FieldType::Json => "JSON",
        FieldType::Reference => "ID",
        named_alike => named_alike.into(),
    }
}

pub fn value_type(field: &Field) -> Type {
    one_or_many(field, named(scalar(field.kind)))
}

/// A reference can dangle, or lead to a hidden item, even if it is required.
pub fn output_type(field: &Field) -> Type {
    match &field.references {
        Some(target) => one_or_many(field, Type::Named(type_name("T_Item", target))),
        None if field.required => value_type(field).non_null(),
        None => value_type(field),
    }
}

pub fn filter_type(field: &Field) -> Type {
    match &field.references {
        Some(target) => Type::Named(type_name("T_Filter", target)),
        None if field.kind == FieldType::Json => named("JsonFilter"),
        None => named(&format!("{}Filter", scalar(field.kind))),
    }
}

fn one_or_many(field: &Field, one: Type) -> Type {
    if field.list { one.non_null().list() } else { one }
}

/// A role may write a reference to a collection whose very name is hidden from it.
pub fn describe(field: &Field, names_target: bool) -> Node<str> {
    let of = if field.kind == FieldType::String { " characters" } else { "" };
    let notes = [
        field.references.as_ref().filter(|_| names_target).map(|target| format!("Refers to `{target}`.")),
        field.min.as_ref().map(|min| format!("At least {min}{of}.")),
        field.max.as_ref().map(|max| format!("At most {max}{of}.")),
        field.rules.format.map(|format| format!("It is {}.", format.description())),
        field.rules.choices().map(|choices| format!("One of {}.", itertools::join(choices, ", "))),
        field.rules.pattern.as_ref().map(|pattern| format!("Matches `{pattern}`.")),
        field.immutable.then(|| "After the insert, only admins can change it.".into()),
        (field.index == IndexKind::Unique).then(|| "No two items have the same.".into()),
    ];
    let title = field.label.clone().unwrap_or_else(|| format!("The item's `{}`.", field.name));
    Node::new_str(&itertools::join([title].into_iter().chain(notes.into_iter().flatten()), "\n"))
}

pub fn named(type_name: &str) -> Type {
    Type::Named(name(type_name))
}

/// The store has checked every name that a site defines.
pub fn name(text: &str) -> Name {
    Name::new_unchecked(text)
}
