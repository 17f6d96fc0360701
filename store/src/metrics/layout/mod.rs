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

pub(crate) use self::addition::Addition;
pub use self::address::{MetricPrefix, MonthPart};
pub(crate) use self::address::{MonthKey, Sheet, within};
pub(crate) use self::contents::Contents;
pub(crate) use self::counters::{Capacity, ValueIndex, WantedValues};
pub(crate) use self::names::{combination_name, combination_values};
pub(crate) use self::parcel::{Event, Parcel};
pub(crate) use self::split::{Split, UserHash, UserHasher, ValueHash};
pub use self::splits::Splits;
pub(crate) use self::stamp::Stamp;
pub(crate) use self::unfolded::Unfolded;
pub(crate) use self::users::{Presence, Users};
