//! Builds the bundled plugins and lists them, with their digests, for `src/bundled.rs` to embed.

mod function_order;

use anyhow::{Context, Result};
use std::fmt::Write;
use std::path::{Path, PathBuf};

fn main() -> Result<()> {
    // Not fixed when this script is compiled: checkouts may share a target folder.
    let root = Path::new("../..").canonicalize()?;
    let page = include_str!("../../../webapp/inputs.txt").lines().map(|input| format!("webapp/{input}"));
    for input in ["guest-plugins", "profiles/npm.json", "sdk/rust", "wit"].map(String::from).into_iter().chain(page) {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    // Beside the native profiles' folders, so that they share one build of the guests.
    let guests = out.ancestors().nth(4).context("OUT_DIR lies in a target folder")?.join("guests");
    println!("cargo::rustc-env=DSH_GUESTS_TARGET_DIR={}", guests.display());

    let profile = if std::env::var("PROFILE")? == "release" { "release" } else { "quick" };
    if profile == "release" {
        function_order::apply(&out)?;
    }
    // `./x demo` names the plugins that it loads, since the others take longer to build than these.
    println!("cargo::rerun-if-env-changed=DSH_ONLY_PLUGINS");
    let only = std::env::var("DSH_ONLY_PLUGINS").ok();
    let only = only.as_ref().map(|names| Vec::from_iter(names.split_whitespace()));
    let plugins = dsh_pack::build(&root.join("guest-plugins"), only.as_deref(), profile, &guests)?;
    let (mut labels, mut contents) = (String::new(), String::new());
    for dsh_pack::Built { name, component } in plugins {
        let bytes = std::fs::read(component)?;
        let (digest, manifest) = (blake3::hash(&bytes), str::from_utf8(dsh_pack::stamped(&bytes).unwrap_or(b"{}"))?);
        writeln!(labels, "({name:?}, \"{digest}\", {manifest:?}),")?;
        writeln!(contents, "{},", embed(&name, &bytes, &out).with_context(|| format!("can't compile {name}"))?)?;
    }
    std::fs::write(out.join("labels.rs"), format!("&[\n{labels}]"))?;
    Ok(std::fs::write(out.join("contents.rs"), format!("&[\n{contents}]"))?)
}

/// An expression for the component and its code, both packed. Each is kept in a file, for the next build.
#[cfg(feature = "precompiled")]
fn embed(_: &str, component: &[u8], out: &Path) -> Result<String> {
    let precompiler = dsh_engine::Precompiler::new(&std::env::var("TARGET")?)?;
    let keep = |extension: &str, make: &dyn Fn() -> Result<Vec<u8>>| {
        let path = out.join(&*blake3::hash(component).to_hex()).with_extension(extension);
        if !path.exists() {
            std::fs::write(path.with_extension("new"), make()?)?;
            std::fs::rename(path.with_extension("new"), &path)?;
        }
        anyhow::Ok(path)
    };
    let packed = keep("zst", &|| Ok(dsh_engine::pack(component)?))?;
    let compiled = keep(&dsh_engine::fingerprint(&precompiler.0), &|| Ok(precompiler.pack(component)?))?;
    Ok(format!("(include_bytes!({packed:?}), include_bytes!({compiled:?}))"))
}

/// It embeds a copy, since another build that shares the guests' folder may replace the file after it was hashed.
#[cfg(not(feature = "precompiled"))]
fn embed(name: &str, component: &[u8], out: &Path) -> Result<String> {
    let copy = out.join(name).with_extension("wasm");
    std::fs::write(&copy, component)?;
    Ok(format!("(include_bytes!({copy:?}), &[])"))
}
