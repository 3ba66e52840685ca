//! Gets pinned tools from their usual registries, once, and runs them.

use crate::Project;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A command that may run the project's code.
pub struct Job<'a> {
    pub command: &'a Command,
    /// What messages call it.
    pub name: String,
    /// The folders that it may change, besides the project's.
    pub writable: Vec<PathBuf>,
    pub network: bool,
}

/// Runs a job in a sandbox, with its stderr shown. Returns its stdout, unless it fails.
pub type RunConfined<'a> = &'a dyn Fn(Job) -> Result<Option<Vec<u8>>>;

/// The folder in which all toolchains are installed, and the way to run them on a project.
pub struct Toolchains<'a>(pub PathBuf, pub RunConfined<'a>);

impl Toolchains<'_> {
    /// Returns the job's stdout.
    pub fn run(&self, project: &Project, job: Job) -> Result<Vec<u8>> {
        let name = job.name.clone();
        job.writable.iter().try_for_each(fs::create_dir_all)?;
        let output = self.1(job).with_context(|| format!("can't run {name}"))?;
        project.refuse_links()?;
        output.with_context(|| format!("{name} failed; its messages are above"))
    }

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

impl<'a> Job<'a> {
    pub fn new(command: &'a Command) -> Self {
        Self { command, name: name_of(command), writable: Vec::new(), network: false }
    }
}

fn name_of(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn pip(bin: &Path) -> Command {
    let mut pip = Command::new(bin.join("pip"));
    pip.args(["install", "--quiet", "--disable-pip-version-check"]);
    pip
}

/// Runs a command that no project can influence, with all of its output sent to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    let name = name_of(command);
    // Tools read settings and modules from the folder that they start in.
    let status = command.current_dir("/").stdin(Stdio::null()).stdout(std::io::stderr()).status();
    ensure!(status.with_context(|| format!("can't run {name}"))?.success(), "{name} failed; its messages are above");
    Ok(())
}
