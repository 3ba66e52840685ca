//! Finds a compiler that has the guest target.

use anyhow::{Result, bail};
use std::env::var_os;
use std::path::PathBuf;
use std::process::Command;

pub const TARGET: &str = "wasm32-unknown-unknown";

/// Where `./x` puts the toolchain when rustup can't add the target, under the user's cache folder.
const FALLBACK: &str = "dsh-toolchain/rust-1.96.0/bin/rustc";

pub fn rustc() -> Result<PathBuf> {
    let usual = var_os("RUSTC").map_or("rustc".into(), PathBuf::from);
    let cache = var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    match [usual].into_iter().chain(cache.map(|cache| cache.join(FALLBACK))).find(has_target) {
        Some(rustc) => Ok(rustc),
        None => bail!("plugins need the {TARGET} target. Run `rustup target add {TARGET}`, or `./x setup`"),
    }
}

#[allow(clippy::ptr_arg, reason = "it is a predicate over owned paths")]
fn has_target(rustc: &PathBuf) -> bool {
    // In a project's folder, rustup would run whatever toolchain that project names.
    let libraries =
        Command::new(rustc).current_dir("/").args(["--print", "target-libdir", "--target", TARGET]).output();
    libraries.is_ok_and(|printed| PathBuf::from(String::from_utf8_lossy(&printed.stdout).trim()).is_dir())
}
