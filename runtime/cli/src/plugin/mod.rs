//! `dsh plugin`: writing, trying, installing and publishing plugins.

mod arguments;
mod consent;
mod drawing;
mod graph;
mod install;
mod trial;

use crate::launch::{FAILED, block_on, print};
use crate::tree::{Recipe, compile_cache};
use crate::{log, workspace};
use anyhow::{Context, Result};
use arguments::{Arguments, Command};
use clap::Parser;
use dsh_author::Project;
use dsh_config::Environment;
use std::ffi::OsString;
use std::path::Path;

pub(crate) fn command() -> clap::Command {
    <Arguments as clap::CommandFactory>::command()
}

/// `words` start with `plugin`. Gives the exit code.
pub fn main(words: Vec<OsString>) -> u8 {
    match Arguments::try_parse_from(words) {
        Ok(arguments) => block_on(run(arguments)).unwrap_or_else(|error| {
            // Indented, so that no line of a plugin's can pass for one of ours.
            log::show(&format!("{error:#}").replace('\n', "\n  "));
            FAILED
        }),
        Err(usage) => {
            _ = usage.print();
            usage.exit_code() as u8
        }
    }
}

async fn run(Arguments { profile, patch, verbose, command }: Arguments) -> Result<u8> {
    log::install(verbose, std::env::var("DSH_LOG").ok().as_deref(), None, None)?;
    let environment = Environment::load(std::env::vars_os(), workspace::start_dir()?, std::env::current_exe()?)?;
    environment.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let recipe = Recipe { profile, patches: patch, ..Recipe::default() };
    match command {
        Command::New { name, lang } => {
            Project::create(&name, lang)?;
            say(&format!("Made {0}. Next: `dsh plugin build {0}`, then `dsh plugin test {0}`\n", name.display()))?;
        }
        Command::Build { folder } => _ = build(&folder, &environment)?,
        Command::Test { folder } => return trial::test(environment, recipe, &folder).await,
        Command::Call { words, grant } => return trial::call(environment, recipe, words, grant).await,
        Command::Dev { folder, app } => return trial::dev(environment, recipe, &folder, app).await,
        Command::Graph { rows, format, app } => graph::draw(environment, recipe, &rows, format, app).await?,
        Command::Installing(command) => install::run(environment, recipe, command).await?,
    }
    Ok(0)
}

fn say(text: &str) -> Result<()> {
    print(&log::harmless(text))
}

fn build(folder: &Path, environment: &Environment) -> Result<Project> {
    let project = Project::open(folder)?;
    let cache = compile_cache(environment).context("there is no home folder for toolchains; set XDG_CACHE_HOME")?;
    let size =
        project.build(cache.parent().unwrap_or(&cache)).with_context(|| format!("can't build {}", project.name))?;
    log::show(&format!("built {} ({} KB)", project.component().display(), size / 1000));
    Ok(project)
}
