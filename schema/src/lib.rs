//! Allot's GraphQL APIs. A request passes these stages, in this order:
//!
//! | stage | gives |
//! | --- | --- |
//! | `types` | the type system for a site's definitions and a role |
//! | `check` | a document that is valid in it, and not too large |
//! | `operation` | one tree of selected fields, with the variables put in |
//! | `execute` | each root field's answer, from `plan`, `derived` or `introspect` |
//! | `output` | JSON |

mod api;
mod atomic;
mod cache;
mod check;
mod derived;
mod execute;
mod fixed;
mod introspect;
mod operation;
mod operator;
mod output;
mod plan;
mod request;
mod response;
mod root;
mod subscribe;
mod time_limit;
mod types;

pub use self::{
    api::Api,
    operator::OperatorApi,
    request::Request,
    response::{Failure, Response},
};
