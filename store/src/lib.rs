//! Allot's storage on MongoDB: the catalog, placement, items and metrics, and the types they speak in.
//!
//! [`Store::visit`] turns a [`Caller`] into a [`Visit`], which is the only way to a site's data.

mod abandoned;
mod backup;
mod batch;
mod caller;
mod catalog;
pub mod clock;
mod cluster;
mod decimal;
pub mod definitions;
mod error;
pub mod fairness;
pub mod items;
mod jobs;
mod json;
mod ledger;
mod limits;
pub mod metrics;
mod placement;
mod primary;
pub mod relocation;
mod shelf;
mod site;
pub mod sites;
mod stopwatch;
mod store;
pub mod time;
mod transfer;
mod visit;

pub use self::{
    caller::{Access, Caller, Database, Role},
    catalog::{FORMAT_VERSION, SiteRecord},
    cluster::ELECTION_WAIT,
    decimal::Decimal,
    error::{Code, Error, Rejection, Result, quoted},
    jobs::{FailedJob, FailedJobState, JobKind},
    json::{Json, LongNumbers},
    limits::Limits,
    placement::Placement,
    site::Site,
    store::{Settings, Store},
    visit::Visit,
};
