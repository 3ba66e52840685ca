//! Builds the plugins of a Cargo workspace.

use crate::componentize;
use crate::toolchain::{self, TARGET};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

pub struct Built {
    /// The package's name, without a leading `dsh-`.
    pub name: String,
    pub component: PathBuf,
}

/// Builds every `cdylib` package of `workspace` that lies beneath `beneath`, in name order.
pub fn build(workspace: &Path, beneath: &Path, target_dir: &Path) -> Result<Vec<Built>> {
    let beneath = beneath.canonicalize()?;
    let metadata = run(cargo(workspace).args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_slice(&metadata)?;
    let packages = metadata["packages"].as_array().context("cargo listed no packages")?.iter().filter(|package| {
        package["manifest_path"].as_str().is_some_and(|manifest| Path::new(manifest).starts_with(&beneath))
            && package["targets"][0]["crate_types"][0] == "cdylib"
    });
    let mut names: Vec<&str> = packages.filter_map(|package| package["name"].as_str()).collect();
    names.sort_unstable();

    let components = target_dir.join("components");
    fs::create_dir_all(&components)?;
    // Cargo's own lock ends before the components are written.
    let lock = File::create(components.join(".lock"))?;
    lock.lock()?;
    let mut build = cargo(workspace);
    build
        .args(["build", "--release", "--target", TARGET, "--target-dir"])
        .arg(target_dir)
        .env("RUSTC", toolchain::rustc()?);
    run(build.args(names.iter().flat_map(|name| ["--package", name])))?;

    let pack = |package: &str| {
        let module = target_dir.join(TARGET).join("release").join(package.replace('-', "_")).with_extension("wasm");
        let name = package.strip_prefix("dsh-").unwrap_or(package);
        let component = components.join(name).with_extension("wasm");
        if modified(&component) <= modified(&module) {
            let staged = component.with_extension("new");
            fs::write(&staged, componentize(&fs::read(&module)?).with_context(|| format!("can't pack {package}"))?)?;
            fs::rename(staged, &component)?;
        }
        Ok(Built { name: name.into(), component })
    };
    names.into_iter().map(pack).collect()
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
