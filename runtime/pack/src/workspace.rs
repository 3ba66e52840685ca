//! Builds the plugins of a Cargo workspace.

use crate::componentize;
use crate::toolchain::{self, TARGET};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

pub struct Built {
    /// The library's or example's name, with dashes and without a leading `dsh-`.
    pub name: String,
    pub component: PathBuf,
}

/// Builds the `cdylib` libraries and examples of the packages in `folder` and beneath it, in name order.
pub fn build(folder: &Path, profile: &str, target_dir: &Path) -> Result<Vec<Built>> {
    let folder = folder.canonicalize()?;
    let metadata = run(cargo(&folder).args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_slice(&metadata)?;
    let mut build = cargo(&folder);
    build.args(["build", "--profile", profile, "--target", TARGET, "--lib", "--examples", "--target-dir"]);
    build.arg(target_dir).env("RUSTC", toolchain::rustc()?);
    let mut modules = BTreeMap::new();
    for package in
        list(&metadata["packages"]).filter(|package| Path::new(text(&package["manifest_path"])).starts_with(&folder))
    {
        build.args(["--package", text(&package["name"])]);
        for target in list(&package["targets"]).filter(|target| target["crate_types"][0] == "cdylib") {
            let (name, subfolder) =
                (text(&target["name"]), if target["kind"][0] == "example" { "examples" } else { "" });
            let module = target_dir.join(TARGET).join(profile).join(subfolder).join(name.replace('-', "_") + ".wasm");
            modules.insert(name.trim_start_matches("dsh_").replace('_', "-"), module);
        }
    }

    let components = target_dir.join("components").join(profile);
    fs::create_dir_all(&components)?;
    // Cargo's own lock ends before the components are written.
    let lock = File::create(components.join(".lock"))?;
    lock.lock()?;
    run(&mut build)?;
    let pack = |(name, module): (String, PathBuf)| {
        let component = components.join(&name).with_extension("wasm");
        if modified(&component) <= modified(&module) {
            let staged = component.with_extension("new");
            fs::write(&staged, componentize(&fs::read(&module)?).with_context(|| format!("can't pack {name}"))?)?;
            fs::rename(staged, &component)?;
        }
        Ok(Built { name, component })
    };
    modules.into_iter().map(pack).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// Without the settings that an outer Cargo meant for the native build.
fn cargo(workspace: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    for native in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(native);
    }
    cargo.current_dir(workspace);
    cargo
}

fn run(cargo: &mut Command) -> Result<Vec<u8>> {
    let output = cargo.stderr(Stdio::inherit()).output().context("can't run cargo")?;
    ensure!(output.status.success(), "the guests did not build");
    Ok(output.stdout)
}
