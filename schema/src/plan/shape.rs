//! The members that a query selects of one kind of object.

use allot_store::Result;
use apollo_compiler::Name;

use crate::{operation::Selected, output::Output};

pub struct Shape<M> {
    type_name: Name,
    /// By key. None is `__typename`.
    members: Vec<(Name, Option<M>)>,
}

impl<M> Shape<M> {
    pub fn new(object: &Selected, mut plan: impl FnMut(&Selected) -> Result<M>) -> Result<Self> {
        let mut members = Vec::with_capacity(object.children.len());
        for child in &object.children {
            let member = (!child.is_type_name()).then(|| plan(child)).transpose()?;
            members.push((child.field.response_key().clone(), member));
        }
        Ok(Self { type_name: object.type_name().clone(), members })
    }

    pub fn members(&self) -> impl Iterator<Item = &M> {
        self.members.iter().filter_map(|(_, member)| member.as_ref())
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut M> {
        self.members.iter_mut().filter_map(|(_, member)| member.as_mut())
    }

    pub fn write<'o>(
        &self,
        output: &mut Output<'o>,
        mut write: impl FnMut(&mut Output<'o>, &M) -> Result<()>,
    ) -> Result<()> {
        let members = self.members.iter().map(|(key, member)| (key.as_str(), member));
        output.object(members, |output, member| match member {
            Some(member) => write(output, member),
            None => output.value(self.type_name.as_str()),
        })
    }
}
