//! Allot's GraphQL APIs: checking, planning and rendering requests.

mod fixed;
mod operator;
mod request;
mod response;

pub use self::{
    request::Request,
    response::{Failure, Response},
};
