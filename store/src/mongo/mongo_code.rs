//! MongoDB's numbers for the errors that Allot tells apart.

use mongodb::error::{ErrorKind, WriteFailure};

pub const NAMESPACE_NOT_FOUND: i32 = 26;
pub const NAMESPACE_EXISTS: i32 = 48;
pub const TIME_LIMIT: i32 = 50;
pub const TOO_LARGE_FOR_CACHE: i32 = 388;
pub const DUPLICATE_KEY: i32 = 11000;
/// Out of memory for a sort or a group, or a result past 16 MB.
pub const TOO_LARGE: [i32; 4] = [146, 292, 4568, 10334];
/// Shutdowns, elections and what they interrupt, and a session that another server has ended.
pub const FAILING_OVER: [i32; 18] =
    [6, 7, 24, 43, 89, 91, 134, 175, 189, 237, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436];

pub fn of(error: &mongodb::error::Error) -> Option<i32> {
    match &*error.kind {
        ErrorKind::Command(error) => Some(error.code),
        ErrorKind::Write(WriteFailure::WriteError(error)) => Some(error.code),
        _ => None,
    }
}
