//! A file into a collection.

mod columns;
mod names;
mod options;
mod plan;
mod report;

pub use self::options::ImportOptions;
pub use self::plan::Plan;
pub use self::report::{FieldReport, PROGRESS_TYPE, Progress, Report, Stage};
