//! Every failure that a caller can be told of: a stable code, and a message that is safe to show.

use std::{fmt, time::Duration};

use mongodb::error::{
    ErrorKind, IndexedWriteError, InsertManyError, TRANSIENT_TRANSACTION_ERROR, WriteFailure,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The value of `extensions.code`.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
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
        match self {
            Self::Unauthenticated => "UNAUTHENTICATED",
            Self::Forbidden => "FORBIDDEN",
            Self::SiteNotFound => "SITE_NOT_FOUND",
            Self::SiteSuspended => "SITE_SUSPENDED",
            Self::NotFound => "NOT_FOUND",
            Self::BadInput => "BAD_INPUT",
            Self::Aborted => "ABORTED",
            Self::AlreadyExists => "ALREADY_EXISTS",
            Self::Conflict => "CONFLICT",
            Self::LimitExceeded => "LIMIT_EXCEEDED",
            Self::QuotaExceeded => "QUOTA_EXCEEDED",
            Self::RateLimited => "RATE_LIMITED",
            Self::Timeout => "TIMEOUT",
            Self::Unavailable => "UNAVAILABLE",
            Self::Internal => "INTERNAL",
            Self::GraphqlParseFailed => "GRAPHQL_PARSE_FAILED",
            Self::GraphqlValidationFailed => "GRAPHQL_VALIDATION_FAILED",
            Self::PersistedQueryNotFound => "PERSISTED_QUERY_NOT_FOUND",
        }
    }

    /// An error of this kind: `Code::NotFound.because("…")`.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), retry_after: None, applied: None, transient: false }
    }

    /// Whether the fault lies with the service, so that a write may or may not have happened.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Timeout | Self::Unavailable | Self::Internal)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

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
}

impl Error {
    /// Logs the cause, which may name physical things, and tells the caller only that there was one.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Code::Internal.because("Something went wrong inside the server. Its log has the cause.")
    }

    pub fn rate_limited(message: impl Into<String>, retry_after: Duration) -> Self {
        Self { retry_after: Some(retry_after), ..Code::RateLimited.because(message) }
    }

    /// Puts the thing at fault before the message: `products.price: …`.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// For a write of many items that has changed some of them. A job goes on after a fault, so that error gets only
    /// the count, in case the job is given up.
    pub(crate) fn midway(self, items: u64) -> Self {
        if self.code.is_fault() { Self { applied: Some(items), ..self } } else { self.after_changing(items) }
    }

    /// For a write of many items that has changed some of them, and cannot go on.
    pub(crate) fn after_changing(self, items: u64) -> Self {
        Self { applied: Some(items), ..self.at(format_args!("It changed {items} items, and then stopped")) }
    }

    pub(crate) fn unavailable() -> Self {
        Code::Unavailable.because("The site's storage cannot be reached. Try again shortly.")
    }
}

/// Returns early with a coded error: `refuse!(BadInput, "{name} is not a field.")`.
#[macro_export]
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Code::$code.because(format!($($message)+)).into())
    };
}

/// Why one element of a list was not applied.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub index: usize,
    pub error: Error,
}

/// A caller's text for a message: quoted, and cut short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// MongoDB's numbers for the errors that Allot tells apart.
pub(crate) mod mongo_code {
    pub const NAMESPACE_NOT_FOUND: i32 = 26;
    pub const NAMESPACE_EXISTS: i32 = 48;
    pub const TIME_LIMIT: i32 = 50;
    pub const TOO_LARGE_FOR_CACHE: i32 = 388;
    pub const DUPLICATE_KEY: i32 = 11000;
    /// Out of memory for a sort or a group, or a result past 16 MB.
    pub const TOO_LARGE: [i32; 4] = [146, 292, 4568, 10334];
    /// Shutdowns, elections and what they interrupt.
    pub const FAILING_OVER: [i32; 16] =
        [6, 7, 24, 43, 89, 91, 134, 175, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436];

    pub fn of(error: &mongodb::error::Error) -> Option<i32> {
        match &*error.kind {
            super::ErrorKind::Command(error) => Some(error.code),
            super::ErrorKind::Write(super::WriteFailure::WriteError(error)) => Some(error.code),
            _ => None,
        }
    }
}

/// The documents that an `insert_many` refused. It fails unless all the others are known to be stored.
pub(crate) fn refused_inserts<T>(sent: mongodb::error::Result<T>) -> Result<Vec<IndexedWriteError>> {
    let Err(error) = sent else { return Ok(Vec::new()) };
    match &*error.kind {
        ErrorKind::InsertMany(InsertManyError {
            write_errors: Some(refused),
            write_concern_error: None,
            ..
        }) => Ok(refused.clone()),
        _ => Err(error.into()),
    }
}

/// Why MongoDB refused one write of a command, when the caller is not at fault.
pub(crate) fn refused_write(code: i32, message: &str) -> Error {
    match code {
        mongo_code::TOO_LARGE_FOR_CACHE => too_large_for_cache(),
        _ if mongo_code::FAILING_OVER.contains(&code) => Error::unavailable(),
        _ => Error::internal(message),
    }
}

fn too_large_for_cache() -> Error {
    Code::LimitExceeded
        .because("The transaction is too large for MongoDB's cache, and was undone. Write less at a time.")
}

impl From<mongodb::error::Error> for Error {
    fn from(cause: mongodb::error::Error) -> Self {
        let unreachable = match &*cause.kind {
            ErrorKind::Io(_)
            | ErrorKind::ServerSelection { .. }
            | ErrorKind::ConnectionPoolCleared { .. }
            | ErrorKind::DnsResolve { .. }
            | ErrorKind::Shutdown
            | ErrorKind::Write(WriteFailure::WriteConcernError(_)) => true,
            ErrorKind::InsertMany(error) => error.write_concern_error.is_some(),
            ErrorKind::BulkWrite(error) => error.write_errors.is_empty(),
            _ => mongo_code::of(&cause).is_some_and(|code| mongo_code::FAILING_OVER.contains(&code)),
        };
        let transient = cause.contains_label(TRANSIENT_TRANSACTION_ERROR);
        let error = match mongo_code::of(&cause) {
            Some(mongo_code::TOO_LARGE_FOR_CACHE) => return too_large_for_cache(),
            Some(mongo_code::TIME_LIMIT) => Code::Timeout
                .because("The request ran past its time limit. Narrow it, or index the fields that it uses."),
            Some(code) if mongo_code::TOO_LARGE.contains(&code) => Code::LimitExceeded.because(
                "The request needs more memory than one may use. Narrow it, or ask for less at a time.",
            ),
            _ if unreachable => {
                tracing::warn!(%cause, "MongoDB is unreachable");
                Self::unavailable()
            }
            _ if transient => Code::Conflict.because("Others kept changing the same data. Try again."),
            _ => Self::internal(cause),
        };
        Self { transient, ..error }
    }
}

impl From<bson::error::Error> for Error {
    fn from(cause: bson::error::Error) -> Self {
        Self::internal(cause)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::internal(cause)
    }
}
