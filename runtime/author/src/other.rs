//! Builds a project in a language without an SDK, with the project's own command.

use crate::Project;
use crate::toolchain::{Job, Toolchains};
use crate::world::World;
use anyhow::{Context, Result};
use serde_json::json;
use std::process::Command;
use wasmparser::Parser;

pub fn build(project: &Project, toolchains: &Toolchains) -> Result<(Vec<u8>, Vec<u8>)> {
    let script =
        project.build.as_ref().context("plugin.yml must give `build`, a command that writes .dsh/module.wasm")?;
    let (world, output) = (World::of(project)?, project.scratch().join("module.wasm"));
    _ = std::fs::remove_file(&output);
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(&project.folder);
    toolchains.run(project, Job { name: "the `build` command".into(), ..Job::new(&command) })?;
    let built = std::fs::read(output).context("the `build` command must write .dsh/module.wasm")?;
    let component = if Parser::is_component(&built) { built } else { world.componentize(built)? };
    Ok((component, json!({"config": project.config}).to_string().into()))
}
