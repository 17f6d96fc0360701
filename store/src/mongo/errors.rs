//! Turns the driver's errors into errors that a caller may be shown.

use mongodb::error::{
    ErrorKind, IndexedWriteError, InsertManyError, TRANSIENT_TRANSACTION_ERROR, WriteFailure,
};

use super::mongo_code;
use crate::{Error, Result, error};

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
    error!(
        LimitExceeded,
        "The transaction is too large for MongoDB's cache, and was undone. Write less at a time."
    )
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
            Some(mongo_code::TIME_LIMIT) => error!(
                Timeout,
                "The request ran past its time limit. Narrow it, or index the fields that it uses."
            ),
            Some(code) if mongo_code::TOO_LARGE.contains(&code) => error!(
                LimitExceeded,
                "The request needs more memory than one may use. Narrow it, or ask for less at a time."
            ),
            _ if unreachable => {
                tracing::warn!(%cause, "MongoDB is unreachable");
                Self::unavailable()
            }
            _ if transient => error!(Conflict, "Others kept changing the same data. Try again."),
            _ => Self::internal(cause),
        };
        Self { transient, ..error }
    }
}
