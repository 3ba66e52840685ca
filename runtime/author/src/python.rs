//! Builds a Python project with componentize-py, which runs its top level once and keeps the memory.

use crate::toolchain::{Job, Toolchains, pip};
use crate::world::{self, World};
use crate::{Project, embedded, shapes};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

const VERSION: &str = "0.25.1";

pub fn build(project: &Project, toolchains: &Toolchains) -> Result<(Vec<u8>, Vec<u8>)> {
    ensure!(project.folder.join("plugin.py").is_file(), "there is no plugin.py in {}", project.folder.display());
    let (world, scratch) = (World::of(project)?, project.scratch());
    let bin = toolchains.get_from_pypi("componentize-py", VERSION)?;
    embedded::refresh(&scratch.join("interfaces.json"), &shapes::table(&world, None)?.to_string())?;
    install_requirements(project, toolchains, &bin)?;

    let mut command = Command::new(bin.join("componentize-py"));
    command.current_dir(&scratch).env_remove("VIRTUAL_ENV").args(["--quiet", "--wit-path", "wit"]);
    // The modules are named explicitly, because componentize-py's default names depend on what else is in the world.
    let directions = world.imports().map(|id| ("import", id)).chain(world.exports().map(|id| ("export", id)));
    for (direction, id) in directions {
        command.arg(format!(
            "--{direction}-interface-name={}=interface{}",
            world::full_name(&world.resolve, id),
            id.index()
        ));
    }
    command.args(["componentize", "dsh_entry", "-p", ".", "-p", "..", "-p", "packages", "-o", "built.wasm"]);
    toolchains.run(project, Job::new(&command))?;
    Ok((fs::read(scratch.join("built.wasm"))?, fs::read(scratch.join("manifest.json"))?))
}

/// Installs `requirements.txt`. Only pure Python packages are accepted, because nothing else can run in the component.
fn install_requirements(project: &Project, toolchains: &Toolchains, bin: &Path) -> Result<()> {
    let (list, folder) = (project.folder.join("requirements.txt"), project.scratch().join("packages"));
    let (wanted, installed) = (fs::read(&list).unwrap_or_default(), folder.join("requirements.txt"));
    if fs::read(&installed).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    _ = fs::remove_dir_all(&folder);
    if !wanted.is_empty() {
        let mut pip = pip(bin);
        pip.args(["--no-compile", "--platform=any", "--only-binary=:all:", "--target"])
            .arg(&folder)
            .arg("-r")
            .arg(list);
        toolchains.run(project, Job { network: true, ..Job::new(pip.current_dir(&project.folder)) })?;
    }
    embedded::write(&installed, &wanted)
}
