//! Builds a Rust project with Cargo. The linker leaves out what it doesn't use, so it needs no world.

use crate::toolchain::{Job, Toolchains, run};
use crate::{Project, embedded, wit};
use anyhow::{Context, Result};
use dsh_pack::toolchain::TARGET;
use serde_json::Value;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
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

/// The user's flags, and then ours. Panic messages name source files, which would give the author's folders away.
fn rustflags(target: &Path, variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let encoded = variable("CARGO_ENCODED_RUSTFLAGS").map(|it| it.split_terminator('\x1f').map(String::from).collect());
    let plain = || variable("RUSTFLAGS").unwrap_or_default().split_whitespace().map(String::from).collect();
    let mut flags: Vec<String> = encoded.unwrap_or_else(plain);
    flags.extend(["--cfg".into(), "getrandom_backend=\"custom\"".into()]);
    // The last prefix that matches wins.
    let private = [("HOME", "~"), ("RUSTUP_HOME", "rustup"), ("CARGO_HOME", "cargo")];
    let private = private.into_iter().filter_map(|(key, name)| Some((variable(key)?, name)));
    let private = private.chain([(target.display().to_string(), "target")]);
    flags.extend(private.map(|(folder, name)| format!("--remap-path-prefix={folder}={name}")));
    flags
}

/// Locks a shared target folder. Cargo takes the SDKs of all projects for one package, although each has its own WIT,
/// so the SDK is marked as changed unless this project was the last to build there.
fn take_turn(project: &Project, shared: &Path) -> Result<File> {
    std::fs::create_dir_all(shared)?;
    let (path, folder) = (shared.with_extension("lock"), project.folder.as_os_str().as_encoded_bytes());
    let lock = File::options().create(true).append(true).open(&path)?;
    lock.lock()?;
    if std::fs::read(&path)? != folder {
        File::open(project.scratch().join("sdk/rust/build.rs"))?.set_modified(SystemTime::now())?;
        std::fs::write(path, folder)?;
    }
    Ok(lock)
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
    let target = shared.clone().unwrap_or(project.folder.join("target"));
    let flags = rustflags(&target, |name| std::env::var(name).ok());
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).current_dir(&project.folder);
    cargo.env("CARGO_TARGET_DIR", target).env("RUSTC_WRAPPER", "");
    let _lock = shared.as_deref().map(|shared| take_turn(project, shared)).transpose()?;
    let output = toolchains.run(project, Job { writable: Vec::from_iter(shared), ..Job::new(&cargo) })?;
    let messages = serde_json::Deserializer::from_slice(&output).into_iter::<Value>().map_while(Result::ok);
    let artifacts = messages.filter_map(|message| Some(message["filenames"].as_array()?.clone())).flatten();
    let module =
        artifacts.filter_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(PathBuf::from)).last();
    let module = std::fs::read(module.context("cargo made no .wasm; Cargo.toml needs `crate-type = [\"cdylib\"]`")?)?;
    let manifest = dsh_pack::manifest(&module)?.context("the crate exports no plugin; name it in `export!`")?;
    Ok((ComponentEncoder::default().module(&module)?.encode()?, manifest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Language;

    #[test]
    fn the_users_flags_come_first() {
        let flags = rustflags("/t".as_ref(), |name| (name == "RUSTFLAGS").then(|| " -C  opt-level=2".into()));
        assert_eq!(flags.join(" "), r#"-C opt-level=2 --cfg getrandom_backend="custom" --remap-path-prefix=/t=target"#);
    }

    #[test]
    fn the_sdk_counts_as_changed_once_another_project_has_used_the_target_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let [one, other] =
            ["one", "other"].map(|name| Project::create(&scratch.path().join(name), Language::Rust).unwrap());
        let is_marked = |project: &Project| {
            let script = File::open(project.scratch().join("sdk/rust/build.rs")).unwrap();
            script.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            take_turn(project, &scratch.path().join("target")).unwrap();
            script.metadata().unwrap().modified().unwrap() > SystemTime::UNIX_EPOCH
        };
        assert_eq!([&one, &one, &other, &one].map(is_marked), [true, false, true, true]);
    }
}
