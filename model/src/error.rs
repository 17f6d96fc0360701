//! Errors: a stable code, and a message that is safe to show to the caller.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The value of `extensions.code`.
#[derive(
    Clone, Copy, Debug, Eq, Hash, PartialEq, strum::Display, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    Unauthenticated,
    Forbidden,
    SiteNotFound,
    SiteSuspended,
    NotFound,
    BadInput,
    Aborted,
    AlreadyExists,
    Conflict,
    LimitExceeded,
    QuotaExceeded,
    RateLimited,
    Timeout,
    Unavailable,
    Internal,
    GraphqlParseFailed,
    GraphqlValidationFailed,
    PersistedQueryNotFound,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the service failed, rather than the request being wrong. A write may then have happened or not.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Timeout | Self::Unavailable | Self::Internal)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// Logs the cause, which may name physical collections, and tells the caller only that there was one.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(Code::Internal, "Something went wrong inside the server. Its log has the cause.")
    }

    /// Puts the thing at fault before the message: `products.price: …`.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl From<bson::error::Error> for Error {
    fn from(cause: bson::error::Error) -> Self {
        Self::internal(cause)
    }
}

/// Makes a coded error: `error!(NotFound, "There is no {name}.")`.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Code::$code, format!($($message)+))
    };
}

/// Returns early with a coded error: `refuse!(BadInput, "{name} is not a field.")`.
#[macro_export]
macro_rules! refuse {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+).into())
    };
}

/// Quotes a caller's text for an error message, and shortens it.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
