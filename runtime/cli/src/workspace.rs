//! The working folder. The process stays where it was started, so a relative path means what the shell took it for.

use crate::arguments::Arguments;
use anyhow::{Context, Result, ensure};
use dsh_config::Environment;
use std::path::{Path, PathBuf};

/// Loads the environment. With `--cwd`, this also makes the paths of the patches absolute.
pub fn environment(arguments: &mut Arguments) -> Result<Environment> {
    let (started, executable) = (start_dir()?, std::env::current_exe()?);
    let Some(chosen) = &arguments.cwd else { return Ok(Environment::load(std::env::vars_os(), started, executable)?) };
    let cwd =
        chosen.canonicalize().with_context(|| format!("can't work in {}, the folder of --cwd", chosen.display()))?;
    ensure!(cwd.is_dir(), "--cwd needs a folder, and {} is not one", chosen.display());
    arguments.patch.iter_mut().for_each(|patch| *patch = started.join(&patch));
    let is_relative = |home: &Path| !home.starts_with("~") && !home.to_string_lossy().trim().is_empty();
    let variables = std::env::vars_os().map(|(name, value)| match name == "DSH_HOME" && is_relative(value.as_ref()) {
        true => (name, started.join(value).into()),
        false => (name, value),
    });
    Ok(Environment::load(variables, cwd, executable)?)
}

/// The harness home. Finding it reads no `.env` file, so a faulty one does not get in the way.
pub fn home() -> Result<PathBuf> {
    Ok(Environment::find_home(std::env::vars_os(), &start_dir()?)?)
}

pub fn start_dir() -> Result<PathBuf> {
    std::env::current_dir().context("can't tell the working folder")
}
