//! Bundles `js/` with npm, and compiles each unit. Without Node.js there are no units, and the runner says so.

use anyhow::{Result, anyhow, ensure};
use rquickjs::{CatchResultExt, Context, Module, Runtime, WriteOptions};
use std::fs;
use std::path::Path;
use std::process::Command;

const INPUTS: [&str; 5] = ["js/src", "js/build.mjs", "js/package.json", "js/package-lock.json", "js/.npmrc"];
const SUPPORT: &str = "../../../profiles/npm.json";

/// Returns the items of a list of names and bytecode.
pub fn build(out: &Path) -> Result<String> {
    INPUTS.iter().chain([&SUPPORT]).for_each(|input| println!("cargo::rerun-if-changed={input}"));
    if Command::new("npm").arg("--version").output().is_err() {
        return Ok(String::new());
    }
    // It works on a copy, since a build may not write to its sources.
    let (copy, units) = (out.join("js"), out.join("units"));
    [&copy.join("src"), &units].into_iter().for_each(|stale| _ = fs::remove_dir_all(stale));
    fs::create_dir_all(&copy)?;
    run(Command::new("cp").arg("-R").args(INPUTS).arg(&copy))?;
    let (lock, installed) = (fs::read(copy.join("package-lock.json"))?, copy.join("node_modules/.installed"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(Command::new("npm").args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit"]).current_dir(&copy))?;
        fs::write(installed, lock)?;
    }
    run(Command::new("node").arg("build.mjs").arg(fs::canonicalize(SUPPORT)?).arg(&units).current_dir(&copy))?;

    let context = Context::full(&Runtime::new()?)?;
    let mut files = fs::read_dir(units)?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    let compile = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().replace("%2F", "/").replace("%40", "@");
        let (source, options) = (fs::read(file)?, WriteOptions { strip_source: true, ..WriteOptions::default() });
        let bytecode = context.with(|js| {
            let module = Module::declare(js.clone(), format!("dsh:{name}"), source);
            module.and_then(|module| module.write(options)).catch(&js).map_err(|error| anyhow!("{name}: {error}"))
        })?;
        fs::write(file, bytecode)?;
        Ok(format!("({name:?}, include_bytes!({file:?})),\n"))
    };
    files.iter().map(|file| compile(file)).collect()
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
