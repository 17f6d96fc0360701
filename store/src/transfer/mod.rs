//! Copies all that a site stores while it is being written to. Moves and backups are both made of this.
//!
//! A [`Source`] first reads everything, then rereads what its change stream names, round after round. The
//! last round reads from one snapshot, so the [`Sink`] ends up with the site exactly as it was at one instant.

mod changes;
mod erase;
mod fence;
mod part;
mod source;
mod target;

pub(crate) use self::{
    erase::erase,
    fence::Fence,
    part::{Chunk, Part},
    source::{Sink, Source},
    target::Target,
};
