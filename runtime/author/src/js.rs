//! Builds a JavaScript or TypeScript project with esbuild and componentize-qjs.

use crate::toolchain::{Job, Toolchains, run};
use crate::world::{self, World};
use crate::{Project, embedded, js_types, shapes};
use anyhow::{Context, Result};
use heck::ToLowerCamelCase;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

const PACKAGES: [&str; 2] = ["componentize-qjs@0.5.0", "esbuild@0.28.2"];
/// The sources of the web's globals.
const POLYFILLS: [&str; 4] =
    ["@exodus/bytes@1.16.0", "@noble/hashes@2.5.1", "core-js-pure@3.51.0", "headers-polyfill@5.0.1"];

pub fn unpack(project: &Project) -> Result<World> {
    let (world, sdk) = (World::of(project)?, project.scratch().join("sdk"));
    embedded::unpack("sdk/js/src", &sdk)?;
    embedded::refresh(&sdk.join("project.d.ts"), &js_types::declare(&world)?)?;
    Ok(world)
}

pub fn build(project: &Project, toolchains: &Toolchains) -> Result<(Vec<u8>, Vec<u8>)> {
    let source = ["plugin.ts", "plugin.js"].into_iter().find(|name| project.folder.join(name).is_file());
    let source =
        source.with_context(|| format!("there is no plugin.ts or plugin.js in {}", project.folder.display()))?;
    let scratch = project.scratch();
    embedded::refresh(&scratch.join("entry.js"), &entry(&unpack(project)?, source)?)?;
    let install = |folder: &Path| {
        let quietly = ["install", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error", "--prefix"];
        run(Command::new("npm").args(quietly).arg(folder).args(PACKAGES).args(POLYFILLS))
    };
    let tools = toolchains.get(
        &[&PACKAGES[..], &POLYFILLS].concat().join("+").replace("+@", "+").replace(['@', '/'], "-"),
        "Node.js 20 or later with npm, and a way to its registry",
        install,
    )?;
    let mut node = Command::new("node");
    node.current_dir(&project.folder).arg(scratch.join("sdk/build.mjs")).arg(tools).arg(source);
    toolchains.run(project, Job::new(&node))?;
    Ok((fs::read(scratch.join("built.wasm"))?, fs::read(scratch.join("manifest.json"))?))
}

/// Generates the entry module. The engine finds an exported interface by the last part of its name, so interfaces with
/// the same last part share one object.
fn entry(world: &World, source: &str) -> Result<String> {
    let mut code = format!("import {{ bind, exported }} from './sdk/exports.ts';\nimport '../{source}';\n");
    let mut modules = String::new();
    for id in world.imports().filter(|id| !world.resolve.interfaces[*id].functions.is_empty()) {
        writeln!(code, "import i{} from {:?};", id.index(), world::full_name(&world.resolve, id))?;
        write!(modules, "{0}: i{0}, ", id.index())?;
    }
    let mut types = Vec::new();
    let table = shapes::table(world, Some(&mut types))?;
    writeln!(code, "bind({table}, {}, {{{modules}}});", serde_json::to_string(&types)?)?;
    let names: BTreeSet<_> = world.exports().filter_map(|id| world.resolve.interfaces[id].name.as_ref()).collect();
    for (number, name) in names.into_iter().enumerate() {
        writeln!(
            code,
            "const e{number} = exported({name:?});\nexport {{ e{number} as {} }};",
            name.to_lower_camel_case()
        )?;
    }
    Ok(code)
}
