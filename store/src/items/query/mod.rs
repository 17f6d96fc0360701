//! Reading items. A filter is parsed into a condition, which is matched in memory or compiled, and routed
//! to an index.

mod aggregate;
mod compile;
mod fit;
mod get;
mod index_plan;
mod key_ranges;
mod matching;
mod page;
mod period;
mod ranking;
mod references;
mod search;
mod window;

pub use self::aggregate::{Aggregation, Figure, Group, Measure};
pub(crate) use self::compile::{all, compile};
pub(crate) use self::index_plan::IndexPlan;
pub(crate) use self::references::Scope;
pub(super) use self::window::DEFAULT_PAGE_ITEMS;
pub use self::window::{Page, Paging, Window};
