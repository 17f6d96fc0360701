//! A change to some of an item's fields.

use bson::{Bson, DateTime};
use foldhash::HashSet;
use serde_json::{Map, Value};

use super::draft::Draft;
use crate::{
    Code, Limits, Result,
    definitions::FieldKey,
    items::{
        Item, Items,
        value::{self, identity},
    },
    refuse,
};

/// The arguments of an update, as given.
#[derive(Clone, Copy, Default)]
pub struct PatchInput<'a> {
    pub set: Option<&'a Map<String, Value>>,
    pub increment: Option<&'a Map<String, Value>>,
    pub append: Option<&'a Map<String, Value>>,
    pub pull: Option<&'a Map<String, Value>>,
}

/// A checked change.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    owner: Option<Option<String>>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Step {
    key: FieldKey,
    name: String,
    verb: Verb,
    operand: Bson,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verb {
    Set,
    Increment,
    Pull,
    Append,
}

impl Patch {
    pub(crate) fn is_empty(&self) -> bool {
        self.owner.is_none() && self.steps.is_empty()
    }
}

impl Items {
    pub fn patch(&self, input: PatchInput<'_>) -> Result<Patch> {
        let mut patch = Patch::default();
        let verbs = [Verb::Set, Verb::Increment, Verb::Pull, Verb::Append];
        for (verb, members) in verbs.into_iter().zip([input.set, input.increment, input.pull, input.append]) {
            for (name, json) in members.into_iter().flatten() {
                if name == "_owner" && verb == Verb::Set && self.visit.caller().is_admin() {
                    patch.owner = Some(self.id_or_null(json)?);
                } else {
                    let step =
                        self.step(&patch, verb, name, json).map_err(|error| error.at(self.place(name)))?;
                    patch.steps.push(step);
                }
            }
        }
        Ok(patch)
    }

    fn step(&self, patch: &Patch, verb: Verb, name: &str, json: &Value) -> Result<Step> {
        let field = self.writable(name)?;
        match verb {
            Verb::Set => {}
            _ if json.is_null() => refuse!(BadInput, "Only set can take null."),
            Verb::Increment if field.list || !field.kind.is_number() => {
                refuse!(BadInput, "It is not a number.")
            }
            Verb::Pull | Verb::Append if !field.list => refuse!(BadInput, "It is not a list."),
            _ => {}
        }
        if patch.steps.iter().any(|step| step.key == field.key && step.verb != Verb::Pull) {
            refuse!(BadInput, "An update cannot both set a field and change it in another way.");
        }
        Ok(Step {
            key: field.key,
            name: field.name.clone(),
            verb,
            operand: field.parse(json, self.limits())?,
        })
    }

    pub(super) fn patched(&self, old: &Item, patch: &Patch) -> Result<Item> {
        let mut draft = Draft::of(old, &self.collection)?;
        draft.succeed(draft.revision);
        draft.updated = DateTime::now();
        if let Some(owner) = &patch.owner {
            draft.owner.clone_from(owner);
        }
        for step in &patch.steps {
            let value = step.apply(draft.values.remove(&step.key), self.limits());
            draft.set(step.key, value.map_err(|error| error.at(self.place(&step.name)))?);
        }
        self.item(draft)
    }
}

impl Step {
    fn apply(&self, old: Option<Bson>, limits: &Limits) -> Result<Bson> {
        Ok(match (self.verb, old, &self.operand) {
            (Verb::Increment, Some(old), amount) => add(&old, amount, limits)?,
            (Verb::Append, Some(Bson::Array(old)), Bson::Array(more)) => {
                old.into_iter().chain(more.clone()).collect()
            }
            (Verb::Pull, Some(Bson::Array(old)), Bson::Array(unwanted)) => {
                let unwanted: HashSet<_> = unwanted.iter().map(identity).collect();
                old.into_iter().filter(|element| !unwanted.contains(&identity(element))).collect()
            }
            (Verb::Pull, ..) => Bson::Null,
            (_, _, operand) => operand.clone(),
        })
    }
}

fn add(a: &Bson, b: &Bson, limits: &Limits) -> Result<Bson> {
    let exact = |number| value::number(value::as_raw(number)).unwrap_or_default();
    let sum = match (a, b) {
        (Bson::Int32(a), Bson::Int32(b)) => a.checked_add(*b).map(Bson::Int32),
        (Bson::Int64(a), Bson::Int64(b)) => a.checked_add(*b).map(Bson::Int64),
        (Bson::Double(a), Bson::Double(b)) => Some(a + b).filter(|sum| sum.is_finite()).map(Bson::Double),
        _ => Some(exact(a).checked_add(&exact(b))?.within(limits.max_decimal_digits)?.to_bson().into()),
    };
    sum.ok_or_else(|| Code::BadInput.because("The increment would take it past what its type can hold."))
}
