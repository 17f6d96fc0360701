//! What changes a site as a whole: creating, redefining, publishing, moving, backing up and removing it.
//!
//! Most of these outlive their request, and so are jobs. `runner` says which function runs each kind.

mod alter;
mod apply;
mod backup;
mod clear;
mod copy;
mod create;
mod custom_indexes;
mod define;
mod erase;
mod import;
mod leftovers;
mod lifecycle;
mod misfits;
mod purge;
mod redefine;
mod relocation;
mod remove;
mod rollout;
mod runner;
mod sweep;
mod transfer;
mod update;

pub use self::apply::{Plan, apply_definitions};
pub use self::backup::{backup, restore, restore_in_place};
pub use self::clear::clear_metric;
pub use self::copy::{Copied, CopyRequest, copy_items};
pub use self::create::{NewSite, create_site, create_sites};
pub use self::custom_indexes::{create_index, remove_index};
pub use self::define::{create_collection, remove_collection, track_traffic, update_collection};
pub use self::erase::erase_member;
pub use self::import::{Import, ImportCounts, ImportLock, ImportTarget, RowKey};
pub use self::lifecycle::{start, stop};
pub use self::relocation::{Destination, cancel_relocation, relocate};
pub use self::remove::remove_site;
pub use self::rollout::roll_out;
pub use self::update::{SiteChanges, revoke_tokens, update_site};
