//! Refuses a document that is too deep, or too large once its fragments are spread. It runs before
//! validation, so that no later stage has to guard its own recursion.

use allot_model::{Limits, refuse};
use allot_store::{Error, Result, error};
use apollo_compiler::Name;
use apollo_compiler::ast::{Definition, DirectiveList, Document, FragmentDefinition, Selection, Value};
use foldhash::{HashMap, HashSet};

/// How deep fields and fragments may lie in one another. It bounds the stack.
pub fn max_nesting(limits: &Limits) -> usize {
    3 * limits.max_depth
}

pub fn too_deep(limits: &Limits) -> Error {
    let limit = limits.max_depth;
    error!(LimitExceeded, "The request is nested deeper than the depth limit of {limit}.")
}

/// Returns about how much memory the document's operations and their plans take.
pub fn measure(document: &Document, limits: &Limits) -> Result<usize> {
    let fragments = || document.definitions.iter().filter_map(Definition::as_fragment_definition);
    let mut walk = Walk {
        // Of two fragments with one name, validation keeps the first.
        fragments: fragments().rev().map(|fragment| (&fragment.name, &**fragment)).collect(),
        used: HashSet::default(),
        open: Vec::new(),
        selections: 0,
        values: 0,
        literal_bytes: 0,
        limits,
    };
    for operation in document.definitions.iter().filter_map(Definition::as_operation_definition) {
        for default in operation.variables.iter().filter_map(|variable| variable.default_value.as_ref()) {
            walk.value(default, 0)?;
        }
        walk.selections(&operation.selection_set, 1, 1)?;
    }
    if let Some(unused) = fragments().find(|fragment| !walk.used.contains(&fragment.name)) {
        refuse!(GraphqlValidationFailed, "Fragment \"{}\" is never used.", unused.name);
    }
    Ok(400 * (walk.selections + walk.values) + 2 * walk.literal_bytes)
}

struct Walk<'a> {
    fragments: HashMap<&'a Name, &'a FragmentDefinition>,
    used: HashSet<&'a Name>,
    /// The fragments that are being spread.
    open: Vec<&'a Name>,
    selections: usize,
    values: usize,
    literal_bytes: usize,
    limits: &'a Limits,
}

impl<'a> Walk<'a> {
    /// `depth` counts fields, and `nesting` fragments too.
    fn selections(&mut self, selections: &'a [Selection], depth: usize, nesting: usize) -> Result<()> {
        self.selections += selections.len();
        if self.selections > self.limits.max_selected_fields {
            let limit = self.limits.max_selected_fields;
            refuse!(LimitExceeded, "A query may select {limit} fields, once its fragments are spread.");
        }
        for selection in selections {
            if depth > self.limits.max_depth || nesting > max_nesting(self.limits) {
                return Err(too_deep(self.limits));
            }
            match selection {
                Selection::Field(field) => {
                    self.directives(&field.directives)?;
                    self.spend(field.alias.as_ref().unwrap_or(&field.name).len())?;
                    field.arguments.iter().try_for_each(|argument| self.value(&argument.value, depth))?;
                    self.selections(&field.selection_set, depth + 1, nesting + 1)?;
                }
                Selection::InlineFragment(fragment) => {
                    self.directives(&fragment.directives)?;
                    self.selections(&fragment.selection_set, depth, nesting + 1)?;
                }
                Selection::FragmentSpread(spread) => {
                    self.directives(&spread.directives)?;
                    self.spread(&spread.fragment_name, depth, nesting + 1)?;
                }
            }
        }
        Ok(())
    }

    fn spread(&mut self, name: &'a Name, depth: usize, nesting: usize) -> Result<()> {
        let Some(fragment) = self.fragments.get(name).copied() else {
            refuse!(GraphqlValidationFailed, "Unknown fragment \"{name}\".");
        };
        if self.open.contains(&name) {
            refuse!(GraphqlValidationFailed, "Fragment \"{name}\" is spread within itself.");
        }
        self.directives(&fragment.directives)?;
        self.used.insert(name);
        self.open.push(name);
        self.selections(&fragment.selection_set, depth, nesting)?;
        self.open.pop();
        Ok(())
    }

    fn directives(&mut self, directives: &DirectiveList) -> Result<()> {
        self.spend(directives.len())?;
        let mut arguments = directives.iter().flat_map(|directive| &directive.arguments);
        arguments.try_for_each(|argument| self.value(&argument.value, 0))
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.values += 1;
        match value {
            Value::List(_) | Value::Object(_) if depth >= self.limits.max_depth => Err(too_deep(self.limits)),
            Value::List(elements) => {
                self.spend(2)?;
                elements.iter().try_for_each(|element| self.value(element, depth + 1))
            }
            Value::Object(members) => {
                self.spend(2 + members.iter().map(|(name, _)| name.len()).sum::<usize>())?;
                members.iter().try_for_each(|(_, member)| self.value(member, depth + 1))
            }
            Value::String(text) => self.spend(2 + text.len()),
            Value::Enum(name) | Value::Variable(name) => self.spend(name.len()),
            Value::Int(digits) => self.spend(1 + digits.as_str().len()),
            Value::Float(digits) => self.spend(1 + digits.as_str().len()),
            Value::Null | Value::Boolean(_) => self.spend(4),
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.literal_bytes += bytes;
        let limit = 8 * self.limits.max_query_bytes;
        if self.literal_bytes > limit {
            refuse!(LimitExceeded, "A query may have {limit} bytes, once its fragments are spread.");
        }
        Ok(())
    }
}
