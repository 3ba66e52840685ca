//! Builds a Rust project with Cargo. The linker leaves out what it doesn't use, so it needs no world.

use crate::toolchain::{Job, Toolchains, run};
use crate::{Project, embedded, wit};
use anyhow::{Context, Result};
use dsh_pack::toolchain::TARGET;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use wit_component::ComponentEncoder;

/// The Rust release to get from conda-forge on machines where rustup can't add the guest target.
const FALLBACK_VERSION: &str = "1.96.0";

pub fn unpack(project: &Project) -> Result<()> {
    wit::unpack(project)?;
    embedded::unpack("sdk/rust", &project.scratch().join("sdk/rust"))?;
    embedded::unpack("guest-plugins", &project.scratch().join("guest-plugins"))?;
    let lock = project.folder.join("Cargo.lock");
    if !lock.exists() {
        // Cargo keeps the versions that the SDK was tested with, and drops the rest.
        std::fs::copy(project.scratch().join("guest-plugins/Cargo.lock"), lock)?;
    }
    Ok(())
}

fn rustc(toolchains: &Toolchains) -> Result<PathBuf> {
    dsh_pack::toolchain::rustc().or_else(|_| {
        if run(Command::new("rustup").args(["target", "add", TARGET])).is_err() {
            let packages = [format!("rust={FALLBACK_VERSION}"), format!("rust-std-{TARGET}={FALLBACK_VERSION}")];
            let install = |folder: &Path| {
                let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
                run(Command::new("micromamba").args(create).arg(folder).args(packages))
            };
            toolchains.get(
                &format!("rust-{FALLBACK_VERSION}"),
                "rustup (see https://rustup.rs) or micromamba",
                install,
            )?;
        }
        dsh_pack::toolchain::rustc()
    })
}

pub fn build(project: &Project, toolchains: &Toolchains) -> Result<(Vec<u8>, Vec<u8>)> {
    // The WIT is checked first, because Cargo would report a mistake in it as a failure of the build script.
    wit::parse(&project.scratch().join("wit"))?;
    let rustc = rustc(toolchains)?;
    let cargo = || {
        let mut cargo = Command::new(rustc.with_file_name("cargo"));
        cargo.env("RUSTC", &rustc);
        cargo
    };
    // Fetching runs no code, and from outside the project it reads none of the project's Cargo settings.
    run(cargo().args(["fetch", "--manifest-path"]).arg(project.folder.join("Cargo.toml")))?;
    // A target folder that the user shares holds programs which run outside the sandbox, so it is not writable as a whole.
    let shared = std::env::var_os("CARGO_TARGET_DIR").map(|target| project.folder.join(target).join("dsh-plugins"));
    let mut cargo = cargo();
    cargo.args([
        "build",
        "--offline",
        "--release",
        "--lib",
        "--message-format=json-render-diagnostics",
        "--target",
        TARGET,
    ]);
    cargo.env("CARGO_TARGET_DIR", shared.clone().unwrap_or(project.folder.join("target"))).env("RUSTC_WRAPPER", "");
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1fgetrandom_backend=\"custom\"").current_dir(&project.folder);
    let output = toolchains.run(project, Job { writable: Vec::from_iter(shared), ..Job::new(&cargo) })?;
    let messages = serde_json::Deserializer::from_slice(&output).into_iter::<Value>().map_while(Result::ok);
    let artifacts = messages.filter_map(|message| Some(message["filenames"].as_array()?.clone())).flatten();
    let module =
        artifacts.filter_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(PathBuf::from)).last();
    let module = std::fs::read(module.context("cargo made no .wasm; Cargo.toml needs `crate-type = [\"cdylib\"]`")?)?;
    let manifest = dsh_pack::manifest(&module)?.context("the crate exports no plugin; name it in `export!`")?;
    Ok((ComponentEncoder::default().module(&module)?.encode()?, manifest))
}
