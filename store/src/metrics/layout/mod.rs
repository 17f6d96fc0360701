//! The stored form of metrics, and how events are added to it. Nothing here does I/O.
//!
//! docs/metric-storage.md describes the format.

mod addition;
mod address;
mod contents;
mod counters;
mod names;
mod notes;
mod parcel;
mod remainder;
mod split;
mod splits;
mod stamp;
mod unfolded;
mod users;

pub use addition::Addition;
pub use address::{MetricPrefix, MonthKey, SetKey, Sheet, within};
pub use contents::Contents;
pub use counters::{Capacity, Slot};
pub use names::{combination_name, combination_values};
pub use parcel::{Event, Parcel, SegmentSet};
pub use split::{Split, UserHash, UserHasher, ValueHash};
pub use splits::Splits;
pub use stamp::Stamp;
pub use unfolded::Unfolded;
pub use users::{Presence, Users};
