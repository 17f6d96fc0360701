<<<<<<< HEAD

=======
//! Allot's GraphQL APIs: checking, planning and rendering requests.

mod request;
mod response;

pub use self::{
    request::Request,
    response::{Failure, Response},
};
>>>>>>> 540e030 (Found the store: errors, limits, the catalog, its lease and jobs)
