//! Derives a project's world from its `plugin.yml`. Every toolchain but Rust's needs one.

use crate::wit::{self, Versions};
use crate::{Language, Project, embedded};
use anyhow::{Context, Result, anyhow};
use std::collections::BTreeSet;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Function, Handle, InterfaceId, Resolve, Type, TypeDefKind, TypeId, WorldId, WorldItem};

const IMPORTS: [&str; 5] = ["kernel/fiber", "kernel/basics", "kernel/wait", "tools/registry", "system-prompt/registry"];
/// What every SDK implements, besides `kernel/plugin`.
const SDK_EXPORTS: [&str; 3] = ["kernel/cleanup", "tools/tool", "system-prompt/text"];
/// Each grant with the interface that it allows a plugin to import.
const CAPABILITIES: [(&str, &str); 13] = [
    ("app", "host/app"),
    ("console", "host/console"),
    ("env", "host/env"),
    ("fs", "host/files"),
    ("http", "host/http"),
    ("mount", "kernel/children"),
    ("operator", "host/operator"),
    ("process", "host/process"),
    ("remote", "host/remote"),
    ("rows", "host/rows"),
    ("serve", "host/server"),
    ("storage", "host/storage"),
    ("terminal", "host/terminal"),
];

pub struct World {
    pub resolve: Resolve,
    pub id: WorldId,
}

impl World {
    pub fn of(project: &Project) -> Result<Self> {
        let (folder, versions) = wit::unpack(project)?;
        embedded::refresh(&folder.join("world.wit"), "")?;
        let items = items(project, &wit::parse(&folder)?.0, &versions).context("plugin.yml")?;
        embedded::refresh(&folder.join("world.wit"), &format!("world project {{\n{items}}}\n"))?;
        let (resolve, package) = wit::parse(&folder)?;
        Ok(Self { id: resolve.select_world(&[package], None)?, resolve })
    }

    /// The imported interfaces, including those that are imported only for their types.
    pub fn imports(&self) -> impl Iterator<Item = InterfaceId> {
        self.resolve.worlds[self.id].imports.values().filter_map(interface_of)
    }

    pub fn exports(&self) -> impl Iterator<Item = InterfaceId> {
        self.resolve.worlds[self.id].exports.values().filter_map(interface_of)
    }

    /// Makes a component of a core module that may import WASI preview 1.
    pub fn componentize(&self, mut module: Vec<u8>) -> Result<Vec<u8>> {
        wit_component::embed_component_metadata(&mut module, &self.resolve, self.id, StringEncoding::UTF8)?;
        let mut encoder = ComponentEncoder::default();
        let encoder = encoder.module(&module).context("the module does not fit .dsh/wit/world.wit")?;
        encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
        encoder.validate(true).encode()
    }

    pub fn interfaces(&self) -> BTreeSet<InterfaceId> {
        self.imports().chain(self.exports()).collect()
    }
}

fn interface_of(item: &WorldItem) -> Option<InterfaceId> {
    if let WorldItem::Interface { id, .. } = item { Some(*id) } else { None }
}

fn items(project: &Project, resolve: &Resolve, versions: &Versions) -> Result<String> {
    let granted = |grant: &str| -> Result<Vec<String>> {
        let names =
            project.grants.get(grant).filter(|names| !names.is_null()).cloned().map(serde_json::from_value).transpose();
        Ok(names.map_err(|_| anyhow!("`grants.{grant}` must be a list of names"))?.unwrap_or_default())
    };
    let mut items = BTreeSet::new();
    let mut add = |direction: &'static str, name: &str, both_ways_if: &str| -> Result<()> {
        let id = find(resolve, &versions.upgrade(name))?;
        let directions = if role(resolve, id) == both_ways_if { vec!["import", "export"] } else { vec![direction] };
        let name = full_name(resolve, id).replace(':', ":%").replace('/', "/%");
        items.extend(directions.into_iter().map(|direction| format!("  {direction} %{name};\n")));
        Ok(())
    };
    IMPORTS.iter().try_for_each(|name| add("import", name, ""))?;
    add("export", "kernel/plugin", "")?;
    SDK_EXPORTS.iter().filter(|_| project.language != Language::Other).try_for_each(|name| add("export", name, ""))?;
    for (_, name) in
        CAPABILITIES.iter().filter(|(grant, _)| project.grants.get(*grant).is_some_and(|value| *value != false))
    {
        add("import", name, "")?;
    }
    for (grant, direction) in [("call", "import"), ("dispatch", "import"), ("provide", "export"), ("listen", "export")]
    {
        granted(grant)?.iter().try_for_each(|name| add(direction, name, "waterfall"))?;
    }
    project.uses.iter().chain(&project.optional).try_for_each(|name| add("import", name, "callback"))?;
    Ok(items.into_iter().collect())
}

/// Finds an interface by its short or full name. If several versions match, the latest wins.
fn find(resolve: &Resolve, name: &str) -> Result<InterfaceId> {
    let all = || resolve.interfaces.iter().map(|(id, _)| id);
    let is_match = |id: &InterfaceId| {
        let full = full_name(resolve, *id);
        name == short_name(resolve, *id) || name == full || full.split('@').next() == Some(name)
    };
    let version =
        |id: &InterfaceId| resolve.interfaces[*id].package.map(|package| &resolve.packages[package].name.version);
    all().filter(is_match).max_by_key(version).with_context(|| {
        let known: Vec<_> = all().map(|id| short_name(resolve, id)).collect();
        let hint = dsh_config::nearest(name, known.iter().map(String::as_str));
        let remedy =
            hint.map_or("put its package in the project's wit folder".into(), |near| format!("did you mean {near}?"));
        format!("there is no interface {name}; {remedy}")
    })
}

pub fn full_name(resolve: &Resolve, id: InterfaceId) -> String {
    resolve.id_of(id).unwrap_or_default()
}

/// The interface's name as grants write it.
pub fn short_name(resolve: &Resolve, id: InterfaceId) -> String {
    let full = full_name(resolve, id);
    let unversioned = full.split('@').next().unwrap_or_default();
    match unversioned.strip_prefix("dsh:") {
        Some(path) => {
            path.split_once('/').filter(|(package, name)| package == name).map_or(path, |parts| parts.0).into()
        }
        None => unversioned.into(),
    }
}

/// Returns `service`, `callback` or an event's mode. Interfaces of types, of the kernel and of the host are `other`.
pub fn role(resolve: &Resolve, id: InterfaceId) -> &str {
    let is_built_in = ["dsh:kernel/", "dsh:host/"].iter().any(|package| full_name(resolve, id).starts_with(package));
    let first = resolve.interfaces[id].functions.values().next().and_then(|function| borrowed(resolve, function, 0));
    match first.filter(|_| !is_built_in) {
        Some("context") => "service",
        other => other.unwrap_or("other"),
    }
}

/// The name of the resource that the parameter at `index` borrows, if it borrows one.
pub fn borrowed<'a>(resolve: &'a Resolve, function: &Function, index: usize) -> Option<&'a str> {
    let Type::Id(id) = function.params.get(index)?.ty else { return None };
    let TypeDefKind::Handle(Handle::Borrow(resource)) = resolve.types[id].kind else { return None };
    resolve.types[dealias(resolve, resource)].name.as_deref()
}

pub fn dealias(resolve: &Resolve, mut id: TypeId) -> TypeId {
    while let TypeDefKind::Type(Type::Id(inner)) = resolve.types[id].kind {
        id = inner;
    }
    id
}
