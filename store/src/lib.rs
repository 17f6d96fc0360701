//! Allot's storage on MongoDB. Each of these modules uses only those before it:
//!
//! | module | what it has |
//! | --- | --- |
//! | [`mongo`] | clusters, physical collections, and commands that sites share |
//! | [`catalog`] | sites' records, pools and stored jobs, and how all servers agree on them |
//! | [`admission`] | each site's rates, quotas and budgets |
//! | [`site`] | the [`site::Store`], and the [`site::SiteHandle`] that is a caller's only way to a site's data |
//! | [`items`], [`metrics`] | reads and writes |
//! | [`webhooks`] | defining webhooks, and delivering the messages that writes leave |
//! | [`operations`] | what changes a site as a whole, and the job runner |

pub mod admission;
pub mod catalog;
mod error;
pub mod items;
mod lookups;
pub mod metrics;
pub mod mongo;
pub mod operations;
pub mod site;
pub mod task;
pub mod webhooks;

pub use self::error::{Error, Result};
pub use self::lookups::Lookups;
pub use self::task::CONTEXT;
