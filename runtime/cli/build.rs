//! Builds the bundled plugins and lists them, with their digests, for `src/bundled.rs` to embed.

use anyhow::{Context, Result};
use std::fmt::Write;
use std::path::{Path, PathBuf};

fn main() -> Result<()> {
    // Not fixed when this script is compiled: checkouts may share a target folder.
    let root = Path::new("../..").canonicalize()?;
    let page =
        ["webapp/src", "webapp/index.html", "webapp/package.json", "webapp/package-lock.json", "webapp/vite.config.ts"];
    for input in ["guest-plugins", "sdk/rust", "wit"].into_iter().chain(page) {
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
        let digest = blake3::hash(&bytes);
        let compiled = out.join(format!("{digest}.compiled"));
        if !compiled.exists() {
            let staged = compiled.with_extension("new");
            std::fs::write(&staged, precompile(&bytes).with_context(|| format!("can't compile {}", built.name))?)?;
            std::fs::rename(staged, &compiled)?;
        }
        writeln!(list, "({:?}, \"{digest}\", include_bytes!({copy:?}), include_bytes!({compiled:?})),", built.name)?;
    }
    Ok(std::fs::write(out.join("bundled.rs"), format!("&[\n{list}]"))?)
}

#[cfg(feature = "precompiled")]
fn precompile(component: &[u8]) -> Result<Vec<u8>> {
    Ok(dsh_engine::Precompiler::new(&std::env::var("TARGET")?)?.pack(component)?)
}

#[cfg(not(feature = "precompiled"))]
fn precompile(_: &[u8]) -> Result<Vec<u8>> {
    Ok(Vec::new())
}
