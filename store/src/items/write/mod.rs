//! Writing items.

mod bulk;
mod check;
mod draft;
mod field;
mod input;
mod matched;
mod one;
mod patch;
mod rewrite;
mod send;

pub use self::{
    bulk::Taken,
    patch::{Patch, PatchInput},
};
pub(crate) use self::{
    draft::Draft,
    rewrite::{Rewritten, Verdict},
    send::Inserts,
};
