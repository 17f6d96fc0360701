//! Lists the playground's built files, for `src/http/playground.rs` to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const ASSETS: &str = "assets/playground";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ASSETS}");
    let mut entries = Vec::new();
    list(Path::new(ASSETS), "", &mut entries)?;
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("playground.rs"), format!("&[{}]", entries.join(",\n")))
}

fn list(directory: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{name}/"), entries)?;
        } else if let Some(path) = name.strip_suffix(".gz") {
            let file = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/{ASSETS}/{name}")"#);
            entries.push(format!("Asset {{ path: {path:?}, gzipped: include_bytes!({file}) }}"));
        }
    }
    Ok(())
}
