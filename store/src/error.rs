//! The model's error, with what a failure in storage adds to it.

use std::{fmt, sync::Arc, time::Duration};

use allot_model::Code;

use crate::error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// How many items a write of many had changed when it stopped.
    pub applied: Option<u64>,
    /// The transaction that met this error left nothing behind, and may succeed if it is run again.
    pub(crate) transient: bool,
    /// What was logged for an internal error.
    pub(crate) cause: Option<Arc<str>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            retry_after: None,
            applied: None,
            transient: false,
            cause: None,
        }
    }

    /// Logs the cause, which may name physical collections, and tells the caller only that there was one.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self { cause: Some(cause.to_string().into()), ..allot_model::Error::internal(cause).into() }
    }

    pub fn rate_limited(message: impl Into<String>, retry_after: Duration) -> Self {
        Self { retry_after: Some(retry_after), ..Error::new(Code::RateLimited, message) }
    }

    /// Puts the thing at fault before the message: `products.price: …`.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Notes how many items a bulk write has changed. If the service failed, the job is retried, so the message stays
    /// as it is.
    pub(crate) fn midway(self, items: u64) -> Self {
        if self.code.is_fault() { Self { applied: Some(items), ..self } } else { self.after_changing(items) }
    }

    /// Says how many items a bulk write had changed when it had to stop.
    pub(crate) fn after_changing(self, items: u64) -> Self {
        Self { applied: Some(items), ..self.at(format_args!("It changed {items} items, and then stopped")) }
    }

    pub(crate) fn unavailable() -> Self {
        error!(Unavailable, "The site's storage cannot be reached. Try again shortly.")
    }
}

/// Makes a coded error: `error!(NotFound, "There is no {name}.")`.
#[macro_export]
macro_rules! error {
    ($($error:tt)+) => {
        $crate::Error::from(allot_model::error!($($error)+))
    };
}

impl From<allot_model::Error> for Error {
    fn from(error: allot_model::Error) -> Self {
        Self::new(error.code, error.message)
    }
}

macro_rules! internal_errors {
    ($($cause:ty),+) => {
        $(impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::internal(cause)
            }
        })+
    };
}

internal_errors!(bson::error::Error, postcard::Error, tokio::task::JoinError);
