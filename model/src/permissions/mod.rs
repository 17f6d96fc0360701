//! Who may do what. A collection's four levels, its `visible` and its grants all become [`Rule`]s for one caller.

mod bindings;
mod grant;
mod names;
mod viewer;

use serde::{Deserialize, Serialize};

pub use self::bindings::Request;
pub(crate) use self::bindings::{Bindings, is_bound};
pub use self::grant::{Grant, GrantInput};
pub use self::viewer::{Rule, Viewer};
use crate::caller::{Access, Action, Role};
use crate::definitions::{Collection, Field, JsonText};
use crate::{Result, refuse};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Permissions {
    pub read: Access,
    pub insert: Access,
    pub update: Access,
    pub remove: Access,
    /// A filter. The levels allow nothing on a stored item that does not match it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible: Option<JsonText>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
}

impl Permissions {
    fn level(&self, action: Action) -> Access {
        match action {
            Action::Read => self.read,
            Action::Insert => self.insert,
            Action::Update => self.update,
            Action::Remove => self.remove,
        }
    }

    /// Those that may apply to some caller of a role.
    fn grants_for(&self, role: Role, action: Action) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |grant| grant.admits(role) && grant.can.contains(&action))
    }

    /// Whether the same callers may read the same items under both.
    pub fn read_alike(&self, other: &Self) -> bool {
        (self.read, &self.visible) == (other.read, &other.visible)
            && self.grants_for(Role::Admin, Action::Read).eq(other.grants_for(Role::Admin, Action::Read))
    }

    /// About how much text its filters and values have.
    pub fn bytes(&self) -> usize {
        serde_json::json!(self).to_string().len()
    }

    pub(crate) fn need_format_2(&self) -> bool {
        !self.grants.is_empty() || self.visible.as_ref().is_some_and(|visible| is_bound(&visible.0))
    }
}

/// What some caller of a role could be allowed, which is what the role's schema holds.
impl Collection {
    pub fn allows(&self, role: Role, action: Action) -> bool {
        self.permissions.level(action).admits(role)
            || self.permissions.grants_for(role, action).next().is_some()
    }

    pub fn is_readable_by(&self, role: Role) -> bool {
        self.allows(role, Action::Read)
    }

    pub fn is_usable_by(&self, role: Role) -> bool {
        [Action::Read, Action::Insert, Action::Update, Action::Remove].iter().any(|it| self.allows(role, *it))
    }

    /// Whether an insert or an update may give a field.
    pub fn takes(&self, field: &Field, role: Role, action: Action) -> bool {
        self.permissions.level(action).admits(role) && field.is_writable_by(role)
            || self.permissions.grants_for(role, action).any(|grant| grant.takes(field))
    }

    /// Whether an insert must give a field.
    pub fn needs(&self, field: &Field, role: Role) -> bool {
        field.required && field.default.is_none() && !self.sets_at_insert(field, role)
    }

    /// Whether a grant may give a new item's field its value.
    pub fn sets_at_insert(&self, field: &Field, role: Role) -> bool {
        role != Role::Admin && self.permissions.grants_for(role, Action::Insert).any(|it| it.sets(field))
    }

    /// Whether a grant may change an item in an update that gives nothing.
    pub fn sets_at_update(&self, role: Role) -> bool {
        self.permissions.grants_for(role, Action::Update).any(Grant::sets_any)
    }

    /// To anyone but an admin, a private field that no grant names is as unknown as one that does not exist.
    pub fn writable_field(&self, name: &str, role: Role, action: Action) -> Result<&Field> {
        match self.field(name)? {
            field if self.takes(field, role, action) => Ok(field),
            field if field.private => Err(self.lacks(name)),
            _ => refuse!(Forbidden, "This token may not write {}.{name}.", self.name),
        }
    }
}
