//! A change to some of an item's fields.

use std::sync::Arc;

use allot_model::{Action, Condition, Draft, FieldKey, Item, Limits, Role, identity, refuse, value};
use bson::Bson;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::references::{ids, no_such_target};
use super::rules::Rules;
use crate::{
    Result, error, items::handle::Items, items::partition::Partition, items::query::Scope, mongo::clock,
};

/// The arguments of an update, as given.
#[derive(Clone, Copy, Default)]
pub struct PatchInput<'a> {
    pub set: Option<&'a Map<String, Value>>,
    pub increment: Option<&'a Map<String, Value>>,
    pub append: Option<&'a Map<String, Value>>,
    pub pull: Option<&'a Map<String, Value>>,
}

/// A checked change. A bulk write stores it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Patch {
    owner: Option<NewOwner>,
    steps: Vec<Step>,
    /// A stored patch has none. It is by a level alone, which its write has checked.
    #[serde(skip)]
    rules: Option<Arc<Rules>>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct NewOwner {
    id: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Step {
    key: FieldKey,
    name: String,
    verb: Verb,
    operand: Bson,
    /// Ids in the operand that the caller cannot read. An item may keep such a reference, but not gain it.
    forbidden: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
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

    /// The values that it may put into each field.
    pub(super) fn added_values(&self) -> impl Iterator<Item = (FieldKey, &Bson)> {
        self.steps.iter().filter(|step| step.adds()).map(|step| (step.key, &step.operand))
    }

    pub(super) fn forbid(&mut self, mut ids: HashMap<FieldKey, HashSet<String>>) {
        for step in self.steps.iter_mut().filter(|step| step.adds()) {
            step.forbidden.extend(ids.remove(&step.key).into_iter().flatten());
            step.forbidden.sort_unstable();
        }
    }

    /// The item as a caller of this role would leave it.
    pub(crate) fn apply(&self, old: &Item, partition: &Partition, role: Role) -> Result<Item> {
        let mut draft = Draft::of(old, &partition.collection)?;
        draft.bump_revision(draft.revision);
        draft.updated = clock::date();
        if let Some(owner) = &self.owner {
            draft.owner.clone_from(&owner.id);
        }
        for step in &self.steps {
            let old = draft.values.remove(&step.key);
            let field = partition.collection.field_by_key(step.key);
            let is_fixed = field.is_some_and(|field| field.is_immutable_for(role));
            let kept = is_fixed.then(|| identity(old.as_ref().unwrap_or(&Bson::Null)));
            // Keeping a private reference must not succeed where setting it fails, or its value could be guessed.
            let known = old.as_ref().filter(|_| field.is_some_and(|field| !field.private));
            let value = step.check_references(known).and_then(|()| step.apply(old, &partition.store.limits));
            let value = value.and_then(|new| match kept {
                Some(kept) if kept != identity(&new) => {
                    refuse!(Forbidden, "After the insert, only admins can change it.")
                }
                _ => Ok(new),
            });
            let place = format_args!("{}.{}", partition.collection.name, step.name);
            draft.set(step.key, value.map_err(|error| error.at(place))?);
        }
        match &self.rules {
            Some(rules) => {
                rules.write(partition, Some(old), draft, &Vec::from_iter(self.steps.iter().map(|it| it.key)))
            }
            None => partition.item(draft, role),
        }
    }
}

impl Items {
    pub fn patch(&self, input: PatchInput<'_>) -> Result<Patch> {
        let mut patch = Patch::default();
        let verbs = [Verb::Set, Verb::Increment, Verb::Pull, Verb::Append];
        for (verb, members) in verbs.into_iter().zip([input.set, input.increment, input.pull, input.append]) {
            for (name, json) in members.into_iter().flatten() {
                if name == "_owner" && verb == Verb::Set && self.handle.caller().is_admin() {
                    patch.owner = Some(NewOwner { id: self.id_or_null(json)? });
                } else {
                    let step =
                        self.step(&patch, verb, name, json).map_err(|error| error.at(self.place(name)))?;
                    patch.steps.push(step);
                }
            }
        }
        Ok(patch)
    }

    /// The patch, which then changes only what the caller's rules allow; and those rules. `stored` has its items.
    pub(crate) async fn permitted(&self, mut patch: Patch, stored: Condition) -> Result<(Patch, Arc<Rules>)> {
        let mut scope = Scope::of(stored);
        scope.add_values(patch.added_values(), &self.collection);
        let rules = Arc::new(self.rules(Action::Update, scope).await?);
        patch.rules = Some(rules.clone());
        Ok((self.with_references_checked(patch).await?, rules))
    }

    fn step(&self, patch: &Patch, verb: Verb, name: &str, json: &Value) -> Result<Step> {
        let (field, role) = (self.writable(name, Action::Update)?, self.handle.caller().role);
        match verb {
            // Whether these succeed would tell of the stored value.
            _ if field.private && role != Role::Admin && (verb != Verb::Set || field.immutable) => {
                refuse!(Forbidden, "It is private, so it can only be set, and only if it is not immutable.")
            }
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
            operand: self.given_value(field, json)?,
            forbidden: Vec::new(),
        })
    }
}

impl Step {
    fn adds(&self) -> bool {
        matches!(self.verb, Verb::Set | Verb::Append)
    }

    fn check_references(&self, old: Option<&Bson>) -> Result<()> {
        let kept: HashSet<_> = old.filter(|_| !self.forbidden.is_empty()).into_iter().flat_map(ids).collect();
        self.forbidden
            .iter()
            .find(|id| !kept.contains(id.as_str()))
            .map_or(Ok(()), |id| Err(no_such_target(id)))
    }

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
    sum.ok_or_else(|| error!(BadInput, "The increment would take it past what its type can hold."))
}
