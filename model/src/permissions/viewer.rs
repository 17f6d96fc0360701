//! What of a site exists for one caller. Every read and write takes its rules from here.

use bson::Bson;

use super::bindings::{Bindings, Request};
use super::grant::Grant;
use crate::caller::{Access, Action, Role};
use crate::compiled::Model;
use crate::definitions::{Collection, Field, FieldKey, FieldType};
use crate::filter::Filter;
use crate::item::{Column, Place};
use crate::{Result, refuse};

#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    pub model: &'a Model,
    pub role: Role,
    /// None for an admin, whom no rule binds.
    request: Option<Request<'a>>,
}

/// One way in which a caller may act: by a level, or by a grant.
#[derive(Clone, Debug, Default)]
pub struct Rule<F = Filter> {
    /// The items that it is for. Its references see all fields and items.
    pub items: F,
    /// A grant must also hold for the item as a write leaves it.
    pub is_grant: bool,
    /// If it names them, all that a write may give.
    pub fields: Option<Vec<FieldKey>>,
    /// What a write stores, whatever it gave.
    pub set: Vec<(FieldKey, Bson)>,
}

impl<F> Rule<F> {
    pub fn takes(&self, field: &Field, role: Role) -> bool {
        self.fields.as_ref().map_or(field.is_writable_by(role), |fields| fields.contains(&field.origin()))
    }
}

impl<'a> Viewer<'a> {
    pub fn new(model: &'a Model, request: Request<'a>) -> Self {
        Self { model, role: request.caller.role, request: Some(request).filter(|it| !it.caller.is_admin()) }
    }

    pub fn admin(model: &'a Model) -> Self {
        Self { model, role: Role::Admin, request: None }
    }

    /// A field that the caller may not read is as unknown as one that does not exist.
    pub fn column(self, collection: &Collection, name: &str) -> Result<Column> {
        Ok(match name {
            "_id" => Column::ID,
            "_createdDate" => Column::CREATED,
            "_updatedDate" => Column::UPDATED,
            "_revision" => Column::REVISION,
            "_owner" => self.request.map_or(Column::OWNER, |request| {
                Column::system(
                    Place::OwnerSeenBy(request.caller.owner().map(Into::into)),
                    FieldType::Reference,
                )
            }),
            _ => {
                let field = collection.fields.iter().find(|field| field.name == name);
                let field = field.filter(|field| self.model.shows(field, self.role));
                Column::of(field.ok_or_else(|| collection.lacks(name))?)
            }
        })
    }

    /// The items that exist for the caller.
    pub fn readable(self, collection: &Collection) -> Result<Filter> {
        Ok(Filter::any(self.rules(collection, Action::Read)?.into_iter().map(|rule| rule.items)))
    }

    /// In the order in which they are tried.
    pub fn rules(self, collection: &Collection, action: Action) -> Result<Vec<Rule>> {
        let Some(request) = self.request else { return Ok(vec![Rule::default()]) };
        let mut rules = Vec::new();
        if let Some(owned) = admitted(collection.permissions.level(action), request) {
            let visible = if action == Action::Insert {
                Filter::default()
            } else {
                self.model.visible(collection, request)?
            };
            rules.push(Rule { items: Filter::all([visible, owned]), ..Rule::default() });
        }
        let grants =
            collection.permissions.grants.iter().enumerate().filter(|(_, it)| it.can.contains(&action));
        rules.extend(grants.filter_map(|(at, grant)| self.rule_of(collection, at, grant, request)));
        Ok(rules)
    }

    /// None if the grant is for others, or if a claim that it needs is missing or of the wrong type.
    fn rule_of(
        self,
        collection: &Collection,
        at: usize,
        grant: &Grant,
        request: Request<'_>,
    ) -> Option<Rule> {
        let has_role = grant.role.as_ref().is_none_or(|role| request.caller.roles.contains(role));
        let owned = admitted(grant.to, request).filter(|_| has_role && grant.admits(self.role))?;
        let (bindings, limits) = (Bindings::Of(request), request.limits);
        Some(Rule {
            items: Filter::all([owned, self.model.grant_filter(collection, at, bindings, limits).ok()?]),
            is_grant: true,
            fields: grant.fields.clone(),
            set: grant.values(collection, bindings, limits).ok()?,
        })
    }

    /// Refuses what no caller of this role could do.
    pub fn require(self, action: Action, collection: &Collection) -> Result<()> {
        if !collection.allows(self.role, action) {
            refuse!(Forbidden, "This token may not {action} items of {}.", collection.name);
        }
        Ok(())
    }
}

/// The items on which a level of access lets the caller act. None if there can be none.
fn admitted(access: Access, Request { caller, .. }: Request<'_>) -> Option<Filter> {
    match access {
        _ if !access.admits(caller.role) => None,
        Access::Owner => caller.owner().map(|owner| Filter::equals(Column::OWNER, owner)),
        _ => Some(Filter::default()),
    }
}
