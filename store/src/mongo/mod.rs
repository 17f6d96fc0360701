//! MongoDB: clusters, physical collections, where a site's data lies in them, and commands that sites share.
//!
//! This layer knows a site only by its key and its [`Placement`].

mod batcher;
mod cache;
pub mod clock;
mod cluster;
mod clusters;
mod errors;
mod gets;
mod horizon;
mod idle;
pub(crate) mod indexes;
mod inserts;
mod kinds;
pub(crate) mod ledger;
pub(crate) mod mongo_code;
mod near;
mod part;
mod physical;
mod primary;
mod reply;
mod section;
mod stopwatch;
mod storage;
mod streams;
mod tick;
mod usage;

pub(crate) use self::batcher::{Batch, Batcher};
pub use self::cache::ReadCache;
pub(crate) use self::cache::{Fill, Lookup, Question, Source};
pub(crate) use self::cluster::Cluster;
pub use self::cluster::ELECTION_WAIT;
pub(crate) use self::clusters::Clusters;
pub(crate) use self::errors::{refused_inserts, refused_write};
pub(crate) use self::gets::Gets;
pub(crate) use self::horizon::Horizon;
pub(crate) use self::idle::{IdleTransaction, PROCESS};
pub(crate) use self::indexes::Unique;
pub(crate) use self::inserts::{Inserts, Outcome, insert_items};
pub(crate) use self::kinds::{DataKind, ids_under};
pub use self::near::Tag;
pub(crate) use self::part::{Chunk, Part};
pub(crate) use self::physical::{IDS_PER_COMMAND, PhysicalCollection};
pub(crate) use self::reply::items_in;
pub(crate) use self::section::Section;
pub use self::storage::Placement;
pub(crate) use self::storage::SiteStorage;
pub use self::streams::Write;
pub(crate) use self::streams::{Streams, WriteReceiver};
pub(crate) use self::tick::Tick;
pub(crate) use self::usage::{Growth, Usage};
