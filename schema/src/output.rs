//! Writes an answer's JSON, and keeps it within the limits.

use allot_model::Limits;
use allot_store::Result;
use serde::Serialize;

use crate::operation::{Operation, Selected};
use crate::response::write_json;
use crate::{Failure, Response};

/// A root field whose data is at hand, and has only to be written.
pub type Answer = Box<dyn FnOnce(&mut Output<'_>) -> Result<()> + Send>;

pub struct Output<'a> {
    operation: &'a Operation,
    limits: &'a Limits,
    json: Vec<u8>,
    errors: Vec<Failure>,
    items: usize,
    /// Bytes that were written for fields which then failed. They count towards the limit, or each such field could use
    /// all of it.
    discarded_bytes: usize,
    /// A root field that cannot be null has failed.
    is_null: bool,
}

impl<'a> Output<'a> {
    pub fn new(operation: &'a Operation, limits: &'a Limits) -> Self {
        let mut json = Vec::with_capacity(512);
        json.push(b'{');
        Self { operation, limits, json, errors: Vec::new(), items: 0, discarded_bytes: 0, is_null: false }
    }

    /// Writes a root field, or null and its error.
    pub fn root(&mut self, root: &Selected, answer: Result<Answer>) {
        let (start, errors) = (self.json.len(), self.errors.len());
        if let Err(error) = answer.and_then(|answer| self.try_root(root, answer)) {
            self.discarded_bytes += self.json.len() - start;
            self.json.truncate(start);
            self.key(root.key());
            self.null();
            self.errors.push(Failure { path: vec![root.key().into()], ..error.into() });
        }
        if self.errors.len() > errors {
            self.is_null |= root.field.ty().is_non_null() && self.json.ends_with(b":null");
            let location = self.operation.location(root);
            self.errors[errors..].iter_mut().for_each(|error| error.locations.extend(location));
        }
    }

    pub fn try_root(&mut self, root: &Selected, answer: Answer) -> Result<()> {
        self.key(root.key());
        answer(self)
    }

    /// Reports a failure that has left a null somewhere inside the root field being written.
    pub fn report(&mut self, failure: Failure) {
        self.errors.push(failure);
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn finish(mut self) -> Response {
        self.json.push(b'}');
        let data = if self.is_null { b"null".into() } else { self.json };
        Response { data: Some(data), errors: self.errors, is_refused_mutation: false }
    }

    pub fn count_item(&mut self) -> Result<()> {
        self.items += 1;
        if self.items > self.limits.max_returned_items {
            return Err(self.limits.too_many_items().into());
        }
        Ok(())
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        if self.json.len() + self.discarded_bytes > self.limits.max_answer_bytes {
            return Err(self.limits.answer_too_large().into());
        }
        write_json(&mut self.json, value);
        Ok(())
    }

    pub fn null(&mut self) {
        self.json.extend_from_slice(b"null");
    }

    pub fn nullable<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        match value {
            Some(value) => write(self, value),
            None => self.value(&()),
        }
    }

    pub fn list<T>(
        &mut self,
        elements: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.json.push(b'[');
        for element in elements {
            self.separate();
            write(self, element)?;
        }
        self.json.push(b']');
        Ok(())
    }

    pub fn object<'k, T>(
        &mut self,
        members: impl IntoIterator<Item = (&'k str, T)>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.json.push(b'{');
        for (key, member) in members {
            self.key(key);
            write(self, member)?;
        }
        self.json.push(b'}');
        Ok(())
    }

    /// A key is a GraphQL name, in which nothing needs escaping.
    fn key(&mut self, key: &str) {
        self.separate();
        self.json.push(b'"');
        self.json.extend_from_slice(key.as_bytes());
        self.json.extend_from_slice(b"\":");
    }

    fn separate(&mut self) {
        if !matches!(self.json.last(), Some(b'{' | b'[')) {
            self.json.push(b',');
        }
    }
}
