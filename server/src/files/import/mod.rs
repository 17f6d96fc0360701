//! A file into a collection.

mod columns;
mod doubles;
mod job;
mod key;
mod names;
mod options;
mod plan;
mod progress;
mod repeats;
mod report;
mod totals;

pub use self::job::Job;
pub use self::options::ImportOptions;
pub use self::plan::Plan;
pub use self::progress::{PROGRESS_TYPE, Progress, Stage, Tracker};
pub use self::report::Report;
