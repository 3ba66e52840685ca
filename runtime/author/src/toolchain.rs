//! Gets pinned tools from their usual registries, once, and runs them.

use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The folder in which all toolchains are installed.
pub struct Toolchains(pub PathBuf);

impl Toolchains {
    /// Returns the folder of the toolchain `name`, and first calls `install` to fill it if that has not been done.
    pub fn get(&self, name: &str, needs: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.0.join(name);
        let done = folder.join(".complete");
        fs::create_dir_all(&self.0).with_context(|| format!("can't make {}; set XDG_CACHE_HOME", self.0.display()))?;
        let lock = File::create(self.0.join(format!("{name}.lock")))?;
        lock.lock()?;
        if !done.exists() {
            eprintln!("Getting {name}, once");
            _ = fs::remove_dir_all(&folder);
            install(&folder).with_context(|| format!("can't get {name}. That takes {needs}"))?;
            File::create(done)?;
        }
        Ok(folder)
    }

    /// Returns the `bin` folder of a virtual environment that has this package.
    pub fn get_from_pypi(&self, package: &str, version: &str) -> Result<PathBuf> {
        let install = |folder: &Path| {
            run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
            run(pip(&folder.join("bin")).arg(format!("{package}=={version}")))
        };
        let needs = "Python 3.9 or later with its venv module, and a way to PyPI";
        Ok(self.get(&format!("{package}-{version}"), needs, install)?.join("bin"))
    }
}

pub fn pip(bin: &Path) -> Command {
    let mut pip = Command::new(bin.join("pip"));
    pip.args(["install", "--quiet", "--disable-pip-version-check"]);
    pip
}

/// Runs a command, with all of its output sent to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    ensure!(status.with_context(|| format!("can't run {name}"))?.success(), "{name} failed; its messages are above");
    Ok(())
}
