//! The source keeps the layout that docs/architecture.md draws.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

/// A module may use only the lines above its own.
const STORE: &[&[&str]] = &[
    &["lib", "error", "lookups", "task"],
    &["mongo"],
    &["catalog"],
    &["admission"],
    &["site"],
    &["items", "metrics"],
    &["webhooks"],
    &["operations"],
];
const SERVER: &[&[&str]] = &[
    &["lib", "mode"],
    &["telemetry"],
    &["tokens", "files", "traffic"],
    &["settings"],
    &["http"],
    &["serve"],
    &["commands", "main"],
];

const DRIVERS_AND_RUNTIMES: [&str; 7] = ["mongodb", "tokio", "async-std", "smol", "mio", "socket2", "hyper"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each Rust file in a directory, at any depth, with its code but not its comments.
fn sources(directory: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_none_or(|extension| extension == "rs"));
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        (path, itertools::join(text.lines().filter(|line| !line.trim_start().starts_with("//")), "\n"))
    };
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![read(path)] }).collect()
}

/// The first name of each path that starts at the crate's root, in a module that lies `depth` below that.
fn top_level_names(code: &str, depth: usize) -> Vec<String> {
    let starts = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{},}})", depth.max(1))).unwrap();
    let mut names = Vec::new();
    for start in starts.find_iter(code) {
        let (mut braces, mut is_first) = (0, true);
        for token in code[start.end()..].split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
            let name = token.trim_end_matches(|c: char| !c.is_alphanumeric());
            if is_first && !name.is_empty() {
                names.push(name.to_owned());
                is_first = false;
            }
            braces += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            is_first |= braces == 1 && token.ends_with(',');
            if braces == 0 {
                break;
            }
        }
    }
    names
}

fn backward_uses(package: &str, layers: &[&[&str]]) -> Vec<String> {
    let (source, mut found) = (root().join(package).join("src"), Vec::new());
    let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    for (path, code) in sources(&source) {
        let module = path.strip_prefix(&source).unwrap().with_extension("");
        let module =
            Vec::from_iter(module.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod"));
        let own = layer_of(module[0]).unwrap_or_else(|| panic!("{package}::{} is in no layer", module[0]));
        let later = top_level_names(&code, module.len()).into_iter().filter(|name| {
            name != module[0] && layer_of(name).is_some_and(|layer| layer > own || layer == own && own > 0)
        });
        found.extend(later.map(|name| format!("{} uses {name}", path.display())));
    }
    found
}

#[test]
fn a_module_uses_only_earlier_layers() {
    assert_eq!([backward_uses("store", STORE), backward_uses("server", SERVER)].concat(), [""; 0]);
}

/// An earlier layer could call such a method without importing anything.
#[test]
fn no_layer_of_the_store_adds_methods_to_the_types_of_another() {
    let extended = Regex::new(r"(?m)^impl(?:<.*?>)? (\w+)(?:<.*>)? \{").unwrap();
    for layer in STORE[1..].concat() {
        let files = sources(&root().join("store/src").join(layer));
        for (path, code) in &files {
            for name in extended.captures_iter(code).map(|found| found[1].to_owned()) {
                let defined = Regex::new(&format!(r"\b(struct|enum) {name}\b")).unwrap();
                assert!(
                    files.iter().any(|(_, code)| defined.is_match(code)),
                    "{} extends {name}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let code = "use crate::{a::{x, y}, b}; use super::super::c::z; use super::w; let n = crate::d::f(u, v);";

    assert_eq!(top_level_names(code, 2), ["a", "b", "c", "d"]);
}

#[test]
fn the_model_needs_no_driver_and_no_runtime() {
    let arguments = ["tree", "--package", "allot-model", "--edges", "normal", "--prefix", "none"];

    let tree = Command::new(env!("CARGO")).args(arguments).current_dir(root()).output().unwrap();

    let listed = String::from_utf8_lossy(&tree.stdout);
    let crates = Vec::from_iter(listed.lines().filter_map(|line| line.split(' ').next()));
    assert!(crates.contains(&"bson"), "{}", String::from_utf8_lossy(&tree.stderr));
    assert_eq!(
        Vec::from_iter(crates.into_iter().filter(|name| DRIVERS_AND_RUNTIMES.contains(name))),
        [""; 0]
    );
}
