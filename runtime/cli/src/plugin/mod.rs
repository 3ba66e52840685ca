//! `dsh plugin`: writing, trying, installing and publishing plugins.

mod arguments;
mod confined;
mod consent;
mod develop;
mod diagram;
mod graph;
mod install;
mod packages;
mod trial;

use crate::launch::{FAILED, block_on, print};
use crate::tree::{ProfileSpec, compile_cache};
use crate::{bundled, log, workspace};
use anyhow::{Context, Result};
use arguments::{Arguments, Command};
use clap::Parser;
use dsh_author::Project;
use dsh_config::{Credentials, Environment};
use dsh_host::{Host, Machine};
use dsh_kernel::{Kernel, Source};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

pub(crate) fn command() -> clap::Command {
    <Arguments as clap::CommandFactory>::command()
}

/// `words` start with `plugin`. Gives the exit code.
pub fn main(words: Vec<OsString>) -> u8 {
    match Arguments::try_parse_from(words) {
        Ok(arguments) => block_on(run(arguments)).unwrap_or_else(|error| {
            // Later lines are indented, so that a plugin can't forge a message from the launcher.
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
    let spec = ProfileSpec { profile, patches: patch, ..ProfileSpec::default() };
    match command {
        Command::New { name, lang } => {
            Project::create(&name, lang)?;
            print_escaped(&format!(
                "Made {0}. Next: `dsh plugin build {0}`, then `dsh plugin test {0}`\n",
                name.display()
            ))?;
        }
        Command::Build { folder } => _ = build(&folder, &environment)?,
        Command::Test { folder } => return develop::test(environment, spec, &folder).await,
        Command::Call { words, grant } => return develop::call(environment, spec, words, grant).await,
        Command::Dev { folder, app } => return develop::dev(environment, spec, &folder, app).await,
        Command::Graph { rows, format, app } => graph::draw(environment, spec, &rows, format, app).await?,
        Command::Install(command) => {
            if let Some(folder) = command.source().map(Path::new).filter(|folder| Project::is_in(folder)) {
                develop::build_if_stale(folder, &environment)?;
            }
            install::run(environment, spec, command).await?
        }
    }
    Ok(0)
}

fn print_escaped(text: &str) -> Result<()> {
    print(&log::escape_controls(text))
}

fn build(folder: &Path, environment: &Environment) -> Result<Project> {
    let project = Project::open(folder)?;
    let cache = compile_cache(environment).context("there is no home folder for toolchains; set XDG_CACHE_HOME")?;
    let toolchains = cache.with_file_name("dsh-toolchain");
    let machine = Machine::new(environment.clone(), Credentials::load(environment)?, Vec::new(), Some(cache.clone()));
    let built = project.build(&toolchains, &|job| confined::run(&machine, &project.folder, &toolchains, job));
    let size = built.with_context(|| format!("can't build {}", project.name))?;
    // Compiling it now spares its first start that wait. If it does not link, that start says so.
    let kernel = Kernel::new(Arc::new(Host(Arc::new(machine))), bundled::plugin, Some(&cache))?;
    _ = Source::read(&project.component()).and_then(|source| kernel.load(&source, || ()));
    log::show(&format!("built {} ({} KB)", project.component().display(), size / 1000));
    Ok(project)
}
