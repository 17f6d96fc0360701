//! What an operator does with sites: creating, listing, limiting, suspending and removing them.

mod access;
mod create;
mod directory;
mod enrol;
mod indexes;
mod limits;
mod measure;
mod pools;
mod remains;
mod remove;
mod succession;
mod template;
mod usage;

pub use self::{
    create::NewSite,
    directory::{SiteFilter, SitePage},
    limits::{SiteLimits, SiteLimitsChange},
    pools::{Pool, PoolSettings},
    usage::Usage,
};
pub(crate) use self::{
    enrol::already_exists, indexes::prune_indexes, remove::Removal, succession::id_of, usage::Growth,
};
