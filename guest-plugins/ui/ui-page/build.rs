//! Builds `webapp/` with npm, and lists its files for `src/lib.rs` to embed. Without Node.js the plugin is built all
//! the same, and says what is missing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const INPUTS: &str = include_str!("../../../webapp/inputs.txt");

fn main() -> io::Result<()> {
    let (source, out) = (Path::new("../../../webapp"), PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")));
    INPUTS.lines().for_each(|input| println!("cargo::rerun-if-changed={}", source.join(input).display()));
    let is_plugin = env::var("TARGET").is_ok_and(|target| target.starts_with("wasm"));
    let built = if is_plugin { build(source, &out.join("webapp")) } else { Ok(String::new()) };
    let files = match built {
        Ok(list) => format!("Ok(&[{list}])"),
        Err(why) if why.kind() == io::ErrorKind::NotFound => format!("Err({:?})", why.to_string()),
        Err(broken) => return Err(broken),
    };
    fs::write(out.join("files.rs"), files)
}

/// In a copy, since a build may not write to its sources.
fn build(source: &Path, copy: &Path) -> io::Result<String> {
    let installed = copy.join("node_modules/.installed");
    _ = fs::remove_dir_all(copy.join("src"));
    fs::create_dir_all(copy)?;
    run(Command::new("cp").arg("-R").args(INPUTS.lines().map(|input| source.join(input))).arg(copy))?;
    let lock = fs::read(copy.join("package-lock.json"))?;
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(Command::new("npm").args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit"]).current_dir(copy))?;
        fs::write(installed, lock)?;
    }
    run(Command::new("npm").args(["run", "build"]).current_dir(copy))?;
    let entry = |file: fs::DirEntry| format!("({:?}, include_bytes!({:?})),", file.file_name(), file.path());
    fs::read_dir(copy.join("dist"))?.map(|file| file.map(entry)).collect()
}

fn run(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    let unrun = |error: io::Error| io::Error::new(error.kind(), format!("{program} could not be run: {error}"));
    let output = command.output().map_err(unrun)?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(io::Error::other(format!("{program} failed: {}", said.trim()))) }
}
