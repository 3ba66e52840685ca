//! Builds a C project with `zig cc`, which brings its own C library.

use crate::toolchain::{Job, Toolchains};
use crate::world::World;
use crate::{Project, c_glue, embedded};
use anyhow::{Context, Result, ensure};
use std::process::Command;
use wasm_encoder::{Module, RawSection};
use wasmparser::{Parser, Payload};

const VERSION: &str = "0.17.1";
const FLAGS: &str = "-I -m ziglang cc -target wasm32-wasi -mexec-model=reactor -Os -Wall -Wextra -g -I.dsh/sdk";

pub fn build(project: &Project, toolchains: &Toolchains) -> Result<(Vec<u8>, Vec<u8>)> {
    let sources = [project.files_in("", "c"), project.files_in("src", "c")].concat();
    ensure!(!sources.is_empty(), "there is no .c file in {}", project.folder.display());
    let (world, scratch) = (World::of(project)?, project.scratch());
    embedded::refresh(&scratch.join("sdk/world.c"), &c_glue::generate(&world)?)?;
    let mut command = Command::new(toolchains.get_from_pypi("ziglang", VERSION)?.join("python"));
    command.current_dir(&project.folder).args(FLAGS.split(' ')).args(sources).args(project.files_in(".dsh/sdk", "c"));
    // Projects can share the compiled C library, since the compiler runs none of their code.
    let cache = toolchains.0.join("zig-cache");
    command.args(["-o", ".dsh/module.wasm"]).env("ZIG_GLOBAL_CACHE_DIR", &cache).env("ZIG_LOCAL_CACHE_DIR", &cache);
    toolchains.run(project, Job { name: "the C compiler".into(), writable: vec![cache], ..Job::new(&command) })?;

    let module = without_dwarf(&std::fs::read(scratch.join("module.wasm"))?)?;
    let manifest = dsh_pack::manifest(&module)?.context("the SDK gives a manifest")?;
    Ok((world.componentize(module)?, manifest))
}

/// Removes the DWARF sections. Stripping in the linker would also remove the function names, which stack traces need.
fn without_dwarf(module: &[u8]) -> Result<Vec<u8>> {
    let mut stripped = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let is_dwarf = matches!(&payload, Payload::CustomSection(section) if section.name().starts_with(".debug_"));
        if let Some((id, range)) = payload.as_section().filter(|_| !is_dwarf) {
            stripped.section(&RawSection { id, data: &module[range] });
        }
    }
    Ok(stripped.finish())
}
