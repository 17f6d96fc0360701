//! Permissions: what of a site exists for one caller. Every read and write takes its rules from here.

use crate::caller::{Access, Caller, Role};
use crate::compiled::Model;
use crate::definitions::{Collection, FieldType};
use crate::filter::Condition;
use crate::item::{Column, Place};
use crate::{Result, refuse};

#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    pub model: &'a Model,
    pub role: Role,
    owner: Option<&'a str>,
}

impl<'a> Viewer<'a> {
    pub fn new(model: &'a Model, caller: &'a Caller) -> Self {
        Self { model, role: caller.role, owner: caller.owner() }
    }

    pub fn admin(model: &'a Model) -> Self {
        Self { model, role: Role::Admin, owner: None }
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
                let field = field.filter(|field| self.model.shows(field, self.role));
                Column::of(field.ok_or_else(|| collection.lacks(name))?)
            }
        })
    }

    /// The items that exist for the caller.
    pub fn readable(self, collection: &Collection) -> Result<Condition> {
        let visible =
            if self.role == Role::Admin { Condition::default() } else { self.model.visible(collection)? };
        Ok(Condition::all([visible, self.granted(collection.permissions.read)]))
    }

    /// The items on which a level of access lets the caller act.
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
