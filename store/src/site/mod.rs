//! The ways to a site's data. A request goes through a [`SiteHandle`], and a job through a `JobLock`.
//!
//! Both come from the [`Store`], which has the sites that this server knows in memory.

mod attempts;
mod cache;
mod handle;
mod lock;
mod permit;
mod query;
mod receipt;
mod store;
mod sweep;
mod transaction;
mod upgrade;
mod version;
mod wakeups;

pub use self::handle::SiteHandle;
pub(crate) use self::lock::JobLock;
pub(crate) use self::permit::WritePermit;
pub use self::query::{Cached, Keeper};
pub use self::receipt::Receipt;
pub(crate) use self::receipt::forget_answers;
pub use self::store::{Settings, Store};
pub use self::transaction::Transaction;
pub(crate) use self::transaction::{Backoff, undone};
pub use self::version::{Site, View};
pub(crate) use self::wakeups::OutboxKey;
