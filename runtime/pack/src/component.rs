//! From a core module built on the SDK to a component that carries its manifest.

use anyhow::{Context, Result};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmi::{CompilationMode, Config, Engine, ExternType, Linker, Module, Store};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

/// The SDK exports this, to return the manifest's address and length.
const MANIFEST_EXPORT: &str = "dsh_manifest";
const MANIFEST_SECTION: &str = "dsh-plugin";

pub fn componentize(module: &[u8]) -> Result<Vec<u8>> {
    let mut component = ComponentEncoder::default().debug_names(false).module(module)?.encode()?;
    if let Some(manifest) = manifest(module).context("can't get its manifest")? {
        stamp(&mut component, &manifest);
    }
    Ok(component)
}

pub fn stamp(component: &mut Vec<u8>, manifest: &[u8]) {
    CustomSection { name: MANIFEST_SECTION.into(), data: manifest.into() }.append_to_component(component);
}

/// The manifest that [`stamp`] put there.
pub fn stamped(component: &[u8]) -> Option<&[u8]> {
    Parser::new(0).parse_all(component).find_map(|payload| match payload {
        Ok(Payload::CustomSection(section)) if section.name() == MANIFEST_SECTION => Some(section.data()),
        _ => None,
    })
}

/// The config's schema is derived by the guest's own code. That runs once, here, in an interpreter with no imports,
/// so that loading never has to run a plugin to learn about it.
pub fn manifest(module: &[u8]) -> Result<Option<Vec<u8>>> {
    // Little of the module runs, so the rest is neither validated nor translated.
    let engine = Engine::new(Config::default().compilation_mode(CompilationMode::Lazy));
    let module = Module::new(&engine, module)?;
    if module.get_export(MANIFEST_EXPORT).is_none() {
        return Ok(None);
    }
    let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
    linker.allow_shadowing(true);
    for import in module.imports() {
        if let ExternType::Func(ty) = import.ty() {
            let refusal = format!("it called `{}`, which only works in a running plugin", import.name());
            linker.func_new(import.module(), import.name(), ty.clone(), move |_, _, _| {
                Err(wasmi::Error::new(&refusal))
            })?;
        }
    }
    let instance = linker.instantiate_and_start(&mut store, &module)?;
    let place = instance.get_typed_func::<(), u64>(&store, MANIFEST_EXPORT)?.call(&mut store, ())?;
    let mut manifest = vec![0; place as u32 as usize];
    instance.get_memory(&store, "memory").context("it has no memory")?.read(
        &store,
        (place >> 32) as usize,
        &mut manifest,
    )?;
    Ok(Some(manifest))
}
