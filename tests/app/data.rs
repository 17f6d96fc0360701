//! Finds the public data sets that some tests check their answers against.

use std::io::Write;
use std::path::{Path, PathBuf};

/// A file or directory under `ALLOT_TEST_DATA`. If it is absent this says so, and the test should return.
pub fn real_data(name: &str) -> Option<PathBuf> {
    let directory = std::env::var_os("ALLOT_TEST_DATA").unwrap_or_else(|| "../shared/data".into());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory).join(name);
    if !path.exists() {
        // `eprintln!` would be captured, and shown only if the test failed.
        _ = writeln!(std::io::stderr(), "skipping a test: ALLOT_TEST_DATA has no {name}");
    }
    path.exists().then_some(path)
}
