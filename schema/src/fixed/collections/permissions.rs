//! Who may do what with a collection's items, as an admin gives it and as a caller is shown it.

use allot_model::{Collection, Model, PermissionChanges, Setting};
use allot_store::site::SiteHandle;
use async_graphql::{Enum, InputObject, MaybeUndefined, SimpleObject};

use super::{definition::json, input::each};
use crate::fixed::{Access, scalars::Json};

/// Who may do what with a collection's items. An admin may do everything.
#[derive(InputObject)]
pub struct PermissionsInput {
    /// Who may get, list, aggregate and follow them.
    read: Option<Access>,
    /// Who may add one.
    insert: Option<Access>,
    /// Who may change one.
    update: Option<Access>,
    /// Who may remove one.
    remove: Option<Access>,
    /// A filter on the collection's own fields, such as {draft: {eq: false}}. The four levels are only for these items.
    visible: MaybeUndefined<Json>,
    /// What else is allowed: the whole new list. The levels are tried first, and then these in order.
    grants: MaybeUndefined<Vec<Grant>>,
}

impl From<PermissionsInput> for PermissionChanges {
    fn from(input: PermissionsInput) -> Self {
        Self {
            read: input.read.map(Into::into),
            insert: input.insert.map(Into::into),
            update: input.update.map(Into::into),
            remove: input.remove.map(Into::into),
            visible: input.visible.map_value(|json| json.0).into(),
            grants: Setting::<Vec<Grant>>::from(input.grants).map(each),
        }
    }
}

/// Who may do what with a collection's items.
#[derive(SimpleObject)]
pub struct Permissions {
    /// Who may get, list, aggregate and follow them.
    read: Access,
    /// Who may add one.
    insert: Access,
    /// Who may change one.
    update: Access,
    /// Who may remove one.
    remove: Access,
    /// The filter outside which the four levels allow nothing. Only admins are shown it.
    visible: Option<Json>,
    /// What else is allowed. Only admins are shown them.
    grants: Option<Vec<Grant>>,
}

impl Permissions {
    pub fn of(collection: &Collection, handle: &SiteHandle) -> Self {
        let (permissions, is_admin) = (&collection.permissions, handle.caller().is_admin());
        Self {
            read: permissions.read.into(),
            insert: permissions.insert.into(),
            update: permissions.update.into(),
            remove: permissions.remove.into(),
            visible: permissions.visible.as_ref().filter(|_| is_admin).map(json),
            grants: is_admin.then(|| each(Some(grants(collection, handle)))),
        }
    }
}

/// The collection that a change returns is newer than the handle's model.
fn grants(collection: &Collection, handle: &SiteHandle) -> Vec<allot_model::GrantInput> {
    let site = handle.view();
    match site.model.collection(&collection.name) {
        Ok(known) if known.revision == collection.revision => site.model.grants(collection),
        _ => Model::new(&site.definitions.with(collection), handle.limits()).grants(collection),
    }
}

/// Lets some callers do something to some items. In `where` and `set`, a value may be {claim: "teams"}, a claim of the
/// token by its name or by a JSON pointer; or {now: "-P7D"}, the time of the request plus an ISO 8601 duration. If such a
/// claim is missing or of the wrong type, the grant allows nothing.
#[derive(InputObject, SimpleObject)]
#[graphql(input_name = "GrantInput")]
struct Grant {
    /// Whom it is for.
    to: Access,
    /// Only members whose token's `role` list also has this entry.
    role: Option<String>,
    /// What they may do. To update or remove an item, they must also be able to read it.
    can: Vec<Verb>,
    /// A filter that sees all fields and items. It must hold for the stored item, and for the item as a write leaves it.
    #[graphql(name = "where")]
    filter: Option<Json>,
    /// All that a write may give, read-only and private fields too. A private one can only be set.
    fields: Option<Vec<String>>,
    /// Values that each insert and update through it stores, whatever the caller gave.
    set: Option<Json>,
}

impl From<Grant> for allot_model::GrantInput {
    fn from(Grant { to, role, can, filter, fields, set }: Grant) -> Self {
        let [filter, set] = [filter, set].map(|json| json.map(|json| json.0));
        Self { to: to.into(), role, can: each(Some(can)), filter, fields, set }
    }
}

impl From<allot_model::GrantInput> for Grant {
    fn from(allot_model::GrantInput { to, role, can, filter, fields, set }: allot_model::GrantInput) -> Self {
        Self {
            to: to.into(),
            role,
            can: each(Some(can)),
            filter: filter.map(Json),
            fields,
            set: set.map(Json),
        }
    }
}

/// What a grant allows.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Action")]
enum Verb {
    /// Get, list, aggregate and follow items.
    Read,
    /// Add items.
    Insert,
    /// Change items.
    Update,
    /// Remove items.
    Remove,
}
