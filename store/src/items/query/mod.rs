//! Reading items. A filter is parsed into a condition, which is matched in memory or compiled, and routed
//! to an index.

mod aggregate;
mod compile;
mod filter;
mod fit;
mod get;
mod matching;
mod operands;
mod order;
mod page;
mod parse;
mod reference;
mod route;

pub use self::{
    aggregate::{Aggregation, Figure, Group, Measure},
    filter::Filter,
    matching::Matching,
    order::{Direction, Order},
    page::{Page, Paging, Window},
    parse::Purpose,
};
pub(crate) use self::{
    compile::all,
    filter::{Condition, Test},
    get::Gets,
    parse::Parser,
    route::Route,
};
