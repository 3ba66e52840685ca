//! Lists the WIT, the SDKs and the templates for `src/embedded.rs` to embed.

use std::fmt::Write;
use std::path::{Path, PathBuf};

/// The guests' workspace lends the Rust SDK its settings and its pinned dependencies.
const INPUTS: [&str; 4] = ["wit/deps", "sdk", "guest-plugins/Cargo.toml", "guest-plugins/Cargo.lock"];
const LITTER: [&str; 3] = ["__pycache__", "node_modules", "target"];

fn main() -> std::io::Result<()> {
    // Not fixed when this script is compiled: checkouts may share a target folder.
    let root = Path::new("../..").canonicalize()?;
    let mut list = String::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
        add(&root, input.as_ref(), &mut list)?;
    }
    std::fs::write(PathBuf::from(std::env::var_os("OUT_DIR").unwrap()).join("files.rs"), format!("&[\n{list}]"))
}

fn add(root: &Path, name: &Path, list: &mut String) -> std::io::Result<()> {
    let path = root.join(name);
    if path.is_file() {
        writeln!(list, "({name:?}, include_str!({path:?})),").unwrap();
        return Ok(());
    }
    let mut children = path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>()?;
    children.retain(|child| !child.to_string_lossy().starts_with('.') && !LITTER.iter().any(|litter| child == litter));
    children.sort();
    children.iter().try_for_each(|child| add(root, &name.join(child), list))
}
