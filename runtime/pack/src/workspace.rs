//! Builds the plugins of a Cargo workspace.

use crate::repack::repack;
use crate::toolchain::{self, TARGET};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Built {
    /// The library's or example's name, with dashes and without a leading `dsh-`.
    pub name: String,
    pub component: PathBuf,
}

/// Builds the `cdylib` libraries and examples of the packages in `folder` and beneath it, in name order. If `only` is
/// given, the packages that it does not name are left out. Its names have no leading `dsh-`.
pub fn build(folder: &Path, only: Option<&[&str]>, profile: &str, target_dir: &Path) -> Result<Vec<Built>> {
    let folder = folder.canonicalize()?;
    let metadata = run(cargo(&folder).args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_slice(&metadata)?;
    let mut build = cargo(&folder);
    build.args(["build", "--profile", profile, "--target", TARGET, "--examples", "--target-dir"]);
    build.arg(target_dir).env("RUSTC", toolchain::rustc()?);

    let (mut modules, mut has_libraries) = (BTreeMap::new(), false);
    let is_named =
        |package: &&Value| only.is_none_or(|names| names.contains(&text(&package["name"]).trim_start_matches("dsh-")));
    for package in list(&metadata["packages"]).filter(is_named) {
        let manifest = Path::new(text(&package["manifest_path"]));
        let is_wanted = manifest.starts_with(&folder);
        // Cargo derives features from the selected packages. A smaller selection would build the SDK a second time.
        if is_wanted || manifest.starts_with(text(&metadata["workspace_root"])) {
            build.args(["--package", text(&package["name"])]);
        }
        for target in list(&package["targets"]).filter(|target| is_wanted && target["crate_types"][0] == "cdylib") {
            let (name, is_example) = (text(&target["name"]), target["kind"][0] == "example");
            let outputs = target_dir.join(TARGET).join(profile).join(if is_example { "examples" } else { "" });
            let module = outputs.join(name.replace('-', "_") + ".wasm");
            modules.insert(name.trim_start_matches("dsh_").replace('_', "-"), module);
            has_libraries |= !is_example;
        }
    }
    build.args(has_libraries.then_some("--lib"));

    let components = target_dir.join("components").join(profile);
    fs::create_dir_all(&components)?;
    // Cargo's own lock ends before the components are written.
    let lock = File::create(components.join(".lock"))?;
    lock.lock()?;
    run(&mut build)?;
    let pack = |(name, module): (String, PathBuf)| {
        let component = components.join(&name).with_extension("wasm");
        repack(&module, &component).with_context(|| format!("can't pack {name}"))?;
        Ok(Built { name, component })
    };
    modules.into_par_iter().map(pack).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A Cargo command without the settings that an outer Cargo meant for the native build.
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
