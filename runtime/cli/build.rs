//! Builds the bundled plugins and lists them, with their digests, for `src/bundled.rs` to embed.

use anyhow::{Context, Result};
use std::fmt::Write;
use std::path::{Path, PathBuf};

fn main() -> Result<()> {
    // Not fixed when this script is compiled: checkouts may share a target folder.
    let root = Path::new("../..").canonicalize()?;
    for input in ["guest-plugins", "sdk/rust", "wit"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    // Beside the native profiles' folders, so that they share one build of the guests.
    let guests = out.ancestors().nth(4).context("OUT_DIR lies in a target folder")?.join("guests");
    println!("cargo::rustc-env=DSH_GUESTS_TARGET_DIR={}", guests.display());

    println!("cargo::rerun-if-env-changed=DSH_QUICK_GUESTS");
    let is_quick = std::env::var("PROFILE")? != "release" || std::env::var_os("DSH_QUICK_GUESTS").is_some();
    let profile = if is_quick { "quick" } else { "release" };
    let mut list = String::new();
    for built in dsh_pack::build(&root.join("guest-plugins"), profile, &guests)? {
        // Copied, so that what is embedded is what was hashed.
        let (bytes, copy) = (std::fs::read(&built.component)?, out.join(&built.name).with_extension("wasm"));
        std::fs::write(&copy, &bytes)?;
        writeln!(list, "({:?}, \"{}\", include_bytes!({copy:?})),", built.name, blake3::hash(&bytes))?;
    }
    Ok(std::fs::write(out.join("bundled.rs"), format!("&[\n{list}]"))?)
}
