//! MongoDB: clusters, physical collections, where a site's data lies in them, and commands that sites share.
//!
//! This layer knows a site only by its key and its [`Placement`].

mod abandoned;
mod batcher;
pub mod clock;
mod cluster;
mod clusters;
mod errors;
mod gets;
pub(crate) mod indexes;
mod inserts;
mod kinds;
pub(crate) mod ledger;
pub(crate) mod mongo_code;
mod part;
mod physical;
mod primary;
mod reply;
mod section;
mod stopwatch;
mod storage;
mod streams;
mod usage;

pub(crate) use self::batcher::{Batch, Batcher};
pub(crate) use self::cluster::Cluster;
pub use self::cluster::ELECTION_WAIT;
pub(crate) use self::clusters::Clusters;
pub(crate) use self::errors::{refused_inserts, refused_write};
pub(crate) use self::gets::Gets;
pub(crate) use self::indexes::Unique;
pub(crate) use self::inserts::{Inserts, Outcome, insert_items};
pub(crate) use self::kinds::DataKind;
pub(crate) use self::part::{Chunk, Part};
pub(crate) use self::physical::PhysicalCollection;
pub(crate) use self::reply::items_in;
pub(crate) use self::section::Section;
pub use self::storage::Placement;
pub(crate) use self::storage::SiteStorage;
pub use self::streams::Write;
pub(crate) use self::streams::{Streams, WriteReceiver};
pub(crate) use self::usage::{Growth, Usage};
