//! Copies all that a site stores while it is being written to. Moves and backups are both made of this.
//!
//! A [`Source`] first reads everything, then rereads what its change stream names, round after round. The
//! last round reads from one snapshot, so the [`Sink`] ends up with the site exactly as it was at one instant.

mod changes;
mod erase;
mod fence;
mod source;
mod target;

pub(crate) use self::erase::erase;
pub(crate) use self::fence::Fence;
pub(crate) use self::source::{Sink, Source};
pub(crate) use self::target::Target;
