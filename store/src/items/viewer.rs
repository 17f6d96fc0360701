//! Permissions: what of a site exists for one caller. Every read and write takes its rules from here.

use super::{
    Column,
    column::Place,
    query::{Condition, Parser, Purpose},
};
use crate::{
    Access, Caller, Limits, Result, Role,
    definitions::{Collection, Definitions, FieldType},
    refuse,
};

#[derive(Clone, Copy)]
pub(crate) struct Viewer<'a> {
    pub definitions: &'a Definitions,
    pub role: Role,
    owner: Option<&'a str>,
}

impl<'a> Viewer<'a> {
    pub fn new(definitions: &'a Definitions, caller: &'a Caller) -> Self {
        Self { definitions, role: caller.role, owner: caller.owner() }
    }

    pub fn admin(definitions: &'a Definitions) -> Self {
        Self { definitions, role: Role::Admin, owner: None }
    }

    /// A field that the caller may not read is as unknown as one that does not exist.
    pub fn column(self, collection: &Collection, name: &str) -> Result<Column> {
        Ok(match name {
            "_id" => Column::ID,
            "_createdDate" => Column::CREATED,
            "_updatedDate" => Column::UPDATED,
            "_revision" => Column::REVISION,
            "_owner" if self.role == Role::Admin => Column::OWNER,
            "_owner" => Column::system(Place::OwnerSeenBy(self.owner.map(Into::into)), FieldType::Reference),
            _ => {
                let field = collection.fields.iter().find(|field| field.name == name);
                let field = field.filter(|field| self.definitions.shows(field, self.role));
                Column::of(field.ok_or_else(|| collection.lacks(name))?)
            }
        })
    }

    /// The items that exist for the caller.
    pub fn readable(self, collection: &Collection, limits: &Limits) -> Result<Condition> {
        let visible = match &collection.permissions.visible {
            Some(visible) if self.role != Role::Admin => {
                Parser::new(Self::admin(self.definitions), limits, Purpose::Visibility)
                    .filter(collection, &visible.0)?
            }
            _ => None,
        };
        Ok(Condition::all(visible.into_iter().chain([self.granted(collection.permissions.read)])))
    }

    /// The items on which the caller has an access.
    pub fn granted(self, access: Access) -> Condition {
        match (access, self.owner) {
            _ if !access.admits(self.role) => Condition::NOTHING,
            (Access::Owner, Some(owner)) if self.role != Role::Admin => {
                Condition::equals(Column::OWNER, owner)
            }
            (Access::Owner, None) if self.role != Role::Admin => Condition::NOTHING,
            _ => Condition::default(),
        }
    }

    pub fn require(self, access: Access, action: &str, collection: &Collection) -> Result<()> {
        if !access.admits(self.role) {
            refuse!(Forbidden, "This token may not {action} items of {}.", collection.name);
        }
        Ok(())
    }
}
