//! Webhooks. A write leaves its messages in its site's outbox, and a courier delivers them from there.
//!
//! Each webhook has a courier of its own, on one server at a time. The server that wrote a message starts it, and a sweep
//! does so after a crash or a long wait.

mod courier;
mod define;
mod endpoint;
mod outbox;
mod payload;
mod schedule;
mod wave;

pub(crate) use self::define::purge_webhook;
pub use self::define::{define_webhook, remove_webhook, retry_webhook, status};
pub use self::outbox::Status;
pub(crate) use self::schedule::{start_couriers, sweep_outboxes};
