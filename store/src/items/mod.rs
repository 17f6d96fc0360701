//! Items: how they are stored, found and changed.

pub(crate) mod index;
mod prefix;
mod purge;

pub(crate) use self::{prefix::Prefix, purge::purge};
