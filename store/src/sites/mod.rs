//! What an operator does with sites: creating, listing, limiting, suspending and removing them.

mod create;
mod directory;
mod limits;
mod pools;
mod succession;

pub use self::{
    create::NewSite,
    directory::{SiteFilter, SitePage},
    limits::{SiteLimits, SiteLimitsChange},
    pools::{Pool, PoolSettings},
};
