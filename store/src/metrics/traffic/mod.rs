//! A site's traffic: `/collect` appends page views to the inbox, and a join makes events of them for two metrics.

mod collect;
mod join;
mod visits;

pub use self::collect::{Hit, HitKind, Visitor};
pub(super) use self::join::{Join, Joined, settle};
pub(super) use self::visits::OpenVisits;
