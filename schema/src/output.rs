//! Writes an answer's JSON, and keeps it within the limits.

use allot_model::Limits;
use allot_store::admission::{Account, LARGE_BYTES};
use allot_store::{Result, error};
use serde::Serialize;

use crate::operation::{Operation, Selected};
use crate::response::write_json;
use crate::{Failure, Response};

/// So much is written at once. A longer answer is begun again, as large work.
const QUICK_BYTES: usize = 512 << 10;
/// So much is covered by what any request is charged.
const FREE_BYTES: usize = 4 << 10;

/// A root field whose data is at hand, and has only to be written.
pub type Answer = Box<dyn Fn(&mut Output<'_>) -> Result<()> + Send>;

pub struct Output<'a> {
    operation: &'a Operation,
    limits: &'a Limits,
    account: Account,
    json: Vec<u8>,
    errors: Vec<Failure>,
    tally: Tally,
    /// The length up to which the JSON has been charged.
    charged: usize,
    /// The length at which writing stops, to be begun again.
    quick_until: usize,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    items: usize,
    /// Bytes that were written for fields which then failed. They count towards the limit, or each such field could use
    /// all of it.
    discarded_bytes: usize,
    /// A root field that cannot be null has failed.
    is_null: bool,
}

impl<'a> Output<'a> {
    pub fn new(operation: &'a Operation, limits: &'a Limits, account: &Account) -> Self {
        let mut json = Vec::with_capacity(512);
        json.push(b'{');
        let (account, errors, tally) = (account.clone(), Vec::new(), Tally::default());
        Self { operation, limits, account, json, errors, tally, charged: FREE_BYTES, quick_until: usize::MAX }
    }

    /// Writes root fields, each as its value or as null with its error.
    pub async fn roots(&mut self, answers: Vec<(&Selected, Result<Answer>)>) {
        self.paced(move |output| answers.iter().for_each(|(root, answer)| output.root(root, answer))).await;
    }

    /// Writes a root field whose failure is that of the whole answer.
    pub async fn only_if_whole(&mut self, root: &Selected, answer: Answer) -> Result<()> {
        self.paced(move |output| output.try_root(root, &answer)).await
    }

    /// How long an answer is shows only when it is written, since aliases and references repeat what was read.
    async fn paced<T>(&mut self, write: impl Fn(&mut Self) -> T) -> T {
        let (length, errors, tally) = (self.json.len(), self.errors.len(), self.tally);
        self.quick_until = length + tally.discarded_bytes + QUICK_BYTES;
        {
            let outcome = write(self);
            if self.written() <= std::mem::replace(&mut self.quick_until, usize::MAX) {
                return outcome;
            }
        }
        self.json.truncate(length);
        self.errors.truncate(errors);
        self.tally = tally;
        // With that much memory the request's next poll counts as large. Without it, the write is about to be refused.
        _ = self.charge_up_to(LARGE_BYTES);
        tokio::task::yield_now().await;
        write(self)
    }

    pub fn root(&mut self, root: &Selected, answer: &Result<Answer>) {
        let (start, errors) = (self.json.len(), self.errors.len());
        if let Err(error) =
            answer.as_ref().map_err(Clone::clone).and_then(|answer| self.try_root(root, answer))
        {
            self.tally.discarded_bytes += self.json.len() - start;
            self.json.truncate(start);
            self.key(root.key());
            self.null();
            self.errors.push(Failure { path: vec![root.key().into()], ..error.into() });
        }
        if self.errors.len() > errors {
            self.tally.is_null |= root.field.ty().is_non_null() && self.json.ends_with(b":null");
            let location = self.operation.location(root);
            self.errors[errors..].iter_mut().for_each(|error| error.locations.extend(location));
        }
    }

    fn try_root(&mut self, root: &Selected, answer: &Answer) -> Result<()> {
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
        let data = if self.tally.is_null { b"null".into() } else { self.json };
        Response { data: Some(data), errors: self.errors, is_refused_mutation: false }
    }

    pub fn count_item(&mut self) -> Result<()> {
        self.tally.items += 1;
        if self.tally.items > self.limits.max_returned_items {
            return Err(self.limits.too_many_items().into());
        }
        Ok(())
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        if self.written() > self.limits.max_answer_bytes {
            return Err(self.limits.answer_too_large().into());
        }
        if self.written() > self.quick_until {
            return Err(error!(Aborted, "The answer is written again."));
        }
        if self.json.len() > self.charged {
            self.charge_up_to(self.json.len() + self.json.len() / 8)?;
        }
        write_json(&mut self.json, value);
        Ok(())
    }

    fn written(&self) -> usize {
        self.json.len() + self.tally.discarded_bytes
    }

    /// Each byte counts twice, since the buffer is copied when it grows.
    fn charge_up_to(&mut self, length: usize) -> Result<()> {
        self.account.hold(2 * length.saturating_sub(self.charged))?;
        self.charged = self.charged.max(length);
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
