//! Writing items.

mod draft;
mod field;
mod input;
mod one;
mod patch;
mod put;
mod references;
mod rewrite;
mod send;

pub(crate) use self::{
    draft::Draft,
    input::Input,
    rewrite::Verdict,
    send::{Ids, Inserts, Outcome},
};
pub use self::{
    patch::{Patch, PatchInput},
    put::Taken,
};
