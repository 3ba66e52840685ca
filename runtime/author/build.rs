//! Lists the WIT, the SDKs and the templates for `src/embedded.rs` to embed.

use std::fmt::Write;
use std::path::{Path, PathBuf};

/// The Rust SDK inherits its settings and its pinned dependencies from the guests' workspace, so those files are
/// embedded too.
const INPUTS: [&str; 4] = ["wit/deps", "sdk", "guest-plugins/Cargo.toml", "guest-plugins/Cargo.lock"];
const GENERATED: [&str; 3] = ["__pycache__", "node_modules", "target"];

fn main() -> std::io::Result<()> {
    // The path is resolved when the script runs, not when it is compiled, because checkouts may share a target folder.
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
    children.retain(|child| !child.to_string_lossy().starts_with('.') && !GENERATED.iter().any(|name| child == name));
    children.sort();
    children.iter().try_for_each(|child| add(root, &name.join(child), list))
}
