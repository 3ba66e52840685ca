//! Generates one module for each interface in `wit/`, with its imports, its `Guest` trait and its `export!` macro.
//!
//! Imports are generated once, and the linker drops those that a plugin does not call. Each exportable interface
//! gets a world of its own, so that a component's type holds exactly what it uses. Packages from other namespaces,
//! which `dsh plugin build` adds to a project's copy of `wit/`, go under `own`.

use anyhow::{Context, Result};
use heck::{ToSnakeCase, ToUpperCamelCase};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use wit_bindgen_core::wit_parser::{
    Function, Handle, InterfaceId, LiveTypes, Resolve, Stability, Type, TypeDefKind, TypeId,
};
use wit_bindgen_core::{Files, WorldGenerator, dealias};
use wit_bindgen_rust::{Opts, WithOption, to_rust_ident};

const WIT: &str = "../../wit";
const MODES: [&str; 4] = ["emit", "parallel", "serial", "waterfall"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={WIT}");
    let mut resolve = Resolve::default();
    resolve.push_dir(WIT)?;
    let interfaces: Vec<Interface> = resolve.interfaces.iter().map(|(id, _)| Interface::new(&resolve, id)).collect();

    let imports: String =
        interfaces.iter().filter(|i| !i.is_entry_point()).map(|i| format!("import {};", i.wit_name)).collect();
    let options = Opts {
        generate_all: true,
        generate_unused_types: true,
        additional_derive_attributes: vec!["PartialEq".into()],
        additional_derive_ignore: types_with_handles(&resolve),
        ..Opts::default()
    };
    // wit-bindgen displays an error in its debug form. Ours displays its message instead.
    let imports = bind(&resolve, "all", &imports, options)?;
    let imports = imports.replacen(r#"write!(f, "{:?}", self)"#, "f.write_str(&self.message)", 1);
    let mut source = format!("#[doc(hidden)] pub mod imports {{ {imports} }}\n");

    let mut packages = BTreeMap::<(bool, &str), String>::new();
    for interface in &interfaces {
        let module = interface.module(&resolve, &interfaces)?;
        packages.entry((interface.is_own(), &interface.package)).or_default().push_str(&module);
    }
    let mut own = String::new();
    for ((is_own, package), modules) in packages {
        writeln!(if is_own { &mut own } else { &mut source }, "pub mod {package} {{ {modules} }}")?;
    }
    writeln!(source, "/// The packages in the project's own `wit` folder.\npub mod own {{ {own} }}")?;
    Ok(std::fs::write(format!("{}/bindings.rs", std::env::var("OUT_DIR")?), source)?)
}

struct Interface {
    id: InterfaceId,
    wit_name: String,
    namespace: String,
    package: String,
    name: String,
}

impl Interface {
    fn new(resolve: &Resolve, id: InterfaceId) -> Self {
        let interface = &resolve.interfaces[id];
        let package = &resolve.packages[interface.package.expect("interfaces are in packages")].name;
        Self {
            id,
            wit_name: resolve.id_of(id).expect("interfaces are named").replace('/', "/%"),
            namespace: to_rust_ident(&package.namespace),
            package: to_rust_ident(&package.name),
            name: to_rust_ident(interface.name.as_ref().expect("interfaces are named")),
        }
    }

    fn is_own(&self) -> bool {
        self.namespace != "dsh"
    }

    fn is_entry_point(&self) -> bool {
        !self.is_own() && self.package == "kernel" && ["plugin", "injection", "cleanup"].contains(&self.name.as_str())
    }

    fn import_path(&self) -> String {
        format!("crate::wit::imports::{}::{}::{}", self.namespace, self.package, self.name)
    }

    fn module(&self, resolve: &Resolve, all: &[Interface]) -> Result<String> {
        let Self { namespace, package, name, .. } = self;
        let interface = &resolve.interfaces[self.id];
        let mut body = String::new();
        if !self.is_entry_point() {
            writeln!(body, "pub use {}::*;", self.import_path())?;
        }
        let built_in = !self.is_own() && ["kernel", "host"].contains(&package.as_str());
        if self.is_entry_point() || !built_in && !interface.functions.is_empty() {
            writeln!(
                body,
                "/// The interface's name in WIT.\npub const NAME: &str = {:?};",
                self.wit_name.replace('%', "")
            )?;
            writeln!(
                body,
                "#[doc(hidden)] #[allow(unused_variables)] pub mod world {{ {} }}",
                self.export_bindings(resolve, all)?
            )?;
            writeln!(body, "pub use world::{{export, exports::{namespace}::{package}::{name}::Guest}};")?;
            body += &self.event_glue(resolve).unwrap_or_default();
        }
        let docs = interface.docs.contents.as_deref().unwrap_or_default();
        Ok(format!("#[doc = {docs:?}] pub mod {name} {{ {body} }}\n"))
    }

    fn export_bindings(&self, resolve: &Resolve, all: &[Interface]) -> Result<String> {
        let mut used = BTreeSet::new();
        let mut unvisited = vec![self.id];
        while let Some(id) = unvisited.pop() {
            unvisited.extend(resolve.interface_direct_deps(id).filter(|dependency| used.insert(*dependency)));
        }
        let shared = all.iter().filter(|other| used.contains(&other.id));
        let mut with: Vec<_> =
            shared.map(|i| (i.wit_name.replace('%', ""), WithOption::Path(i.import_path()))).collect();
        // The export reuses the import's types. Otherwise wit-bindgen would generate a second, distinct set.
        for (name, id) in resolve.interfaces[self.id].types.iter().filter(|_| self.is_own()) {
            if !matches!(resolve.types[*id].kind, TypeDefKind::Type(_)) {
                let path = format!("{}::{}", self.import_path(), name.to_upper_camel_case());
                with.push((format!("{}/{name}", self.wit_name.replace('%', "")), WithOption::Path(path)));
            }
        }
        let parent = if self.is_own() { "own::" } else { "" };
        let options = Opts {
            with,
            generate_all: true,
            pub_export_macro: true,
            disable_custom_section_link_helpers: true,
            default_bindings_module: Some(format!("$crate::wit::{parent}{}::{}::world", self.package, self.name)),
            ..Opts::default()
        };
        let world = [&self.namespace, &self.package, &self.name]
            .map(|part| part.trim_end_matches('_'))
            .join("-")
            .replace('_', "-");
        let mut source = bind(resolve, &world, &format!("export {};", self.wit_name), options)?;
        // The source ends with a section that describes this world's imports. The world `all` has them already, and
        // every plugin would carry a copy for each interface, which makes it slow to pack.
        let section = source.rfind("#[unsafe(link_section").and_then(|at| source[..at].rfind("#[cfg("));
        source.truncate(section.context("wit-bindgen wrote no section")?);
        for function in resolve.interfaces[self.id].functions.values().filter(|it| self.is_addition(resolve, it)) {
            self.add_default_body(&mut source, function)?;
        }
        Ok(source)
    }

    /// Whether the function was added to the interface in a later version, and can return an error.
    fn is_addition(&self, resolve: &Resolve, function: &Function) -> bool {
        let since = |stability: &Stability| match stability {
            Stability::Stable { since, .. } => Some(since.clone()),
            _ => None,
        };
        let can_fail = matches!(function.result.and_then(|ty| kind(resolve, ty)), Some(TypeDefKind::Result(_)));
        can_fail && since(&function.stability) > since(&resolve.interfaces[self.id].stability)
    }

    /// Makes a method of `Guest` optional, so that source code written before the function existed still compiles.
    fn add_default_body(&self, source: &mut String, function: &Function) -> Result<()> {
        let declaration = format!("async fn {}(", to_rust_ident(&function.name));
        let find_from = |from: usize, text: &str| Some(from + source[from..].find(text)?);
        let end = ["pub trait Guest", &declaration, ";"].into_iter().try_fold(0, find_from);
        let end = end.with_context(|| format!("`{}` must be an async function", function.name))?;
        let message =
            format!("the plugin does not implement `{}` of {}", function.name, self.wit_name.replace('%', ""));
        source.replace_range(end..=end, &format!("{{ Err(crate::Error::new(\"UNIMPLEMENTED\", {message:?})) }}"));
        Ok(())
    }

    fn event_glue(&self, resolve: &Resolve) -> Option<String> {
        let function = resolve.interfaces[self.id].functions.get("on")?;
        let TypeDefKind::Handle(Handle::Borrow(via)) = kind(resolve, function.params.first()?.ty)? else { return None };
        let mode = resolve.types[dealias(resolve, *via)].name.as_deref().filter(|name| MODES.contains(name))?;
        let TypeDefKind::Result(result) = kind(resolve, function.result?)? else { return None };
        let payload = self.rust_type(resolve, function.params.get(2)?.ty);
        let output = result.ok.map_or("()".into(), |ty| self.rust_type(resolve, ty));
        let mode = mode.to_upper_camel_case();
        Some(format!("crate::event!({mode}: NAME, on, {payload} => {output}; impl<P: crate::Plugin> Guest for P);"))
    }

    fn rust_type(&self, resolve: &Resolve, ty: Type) -> String {
        let id = match ty {
            Type::Id(id) => id,
            Type::String => return "String".into(),
            Type::S8 | Type::S16 | Type::S32 | Type::S64 => return format!("{ty:?}").replace('S', "i"),
            _ => return format!("{ty:?}").to_lowercase(),
        };
        match (&resolve.types[id].name, &resolve.types[id].kind) {
            (Some(name), _) => format!("{}::{}", self.import_path(), name.to_upper_camel_case()),
            (None, TypeDefKind::Option(inner)) => format!("Option<{}>", self.rust_type(resolve, *inner)),
            (None, TypeDefKind::List(inner)) => format!("Vec<{}>", self.rust_type(resolve, *inner)),
            (None, TypeDefKind::Handle(Handle::Own(resource))) => self.rust_type(resolve, Type::Id(*resource)),
            (None, other) => panic!("give the event's {} a name", other.as_str().to_snake_case()),
        }
    }
}

fn kind(resolve: &Resolve, ty: Type) -> Option<&TypeDefKind> {
    let Type::Id(id) = ty else { return None };
    Some(&resolve.types[id].kind)
}

/// Handles can't be compared, so neither can the types that hold them.
fn types_with_handles(resolve: &Resolve) -> Vec<String> {
    let holds_handle = |id: TypeId| {
        let mut live = LiveTypes::default();
        live.add_type_id(resolve, id);
        live.iter().any(|part| matches!(resolve.types[part].kind, TypeDefKind::Resource))
    };
    resolve.types.iter().filter(|(id, _)| holds_handle(*id)).filter_map(|(_, ty)| ty.name.clone()).collect()
}

fn bind(resolve: &Resolve, world: &str, items: &str, options: Opts) -> Result<String> {
    let mut resolve = resolve.clone();
    let package = resolve.push_str("world.wit", &format!("package dsh-sdk:{world}; world {world} {{ {items} }}"))?;
    let world = resolve.select_world(&[package], None)?;
    let mut files = Files::default();
    let options = Opts { runtime_path: Some("crate::wit::rt".into()), ..options };
    options.build().generate(&mut resolve, world, &mut files)?;
    let (_, source) = files.iter().next().expect("the generator writes one file");
    Ok(String::from_utf8(source.to_vec())?)
}
