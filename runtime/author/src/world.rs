//! The world of a project whose toolchain can't leave out what the code doesn't use. It follows from `plugin.yml`.

use crate::{Project, embedded};
use anyhow::{Context, Result, anyhow, bail};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use wit_parser::{Function, Handle, InterfaceId, Resolve, Type, TypeDefKind, TypeId, WorldId, WorldItem};

const IMPORTS: [&str; 5] = ["kernel/fiber", "kernel/basics", "kernel/wait", "tools/registry", "system-prompt/registry"];
const EXPORTS: [&str; 4] = ["kernel/plugin", "kernel/cleanup", "tools/tool", "system-prompt/text"];
/// A grant, and the interface that it opens.
const CAPABILITIES: [(&str, &str); 12] = [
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
];

pub struct World {
    pub resolve: Resolve,
    pub id: WorldId,
}

/// Writes our packages and the project's to `.dsh/wit/deps`, and gives the parent of that.
pub fn unpack(project: &Project) -> Result<PathBuf> {
    let folder = project.scratch().join("wit");
    let mut wanted: Vec<_> =
        embedded::files("wit/deps").map(|(name, text)| (name.to_string(), text.to_string())).collect();
    for (path, text) in project.own_wit()? {
        wanted.push((format!("own.{}", path.file_name().unwrap_or_default().display()), text));
    }
    for stale in fs::read_dir(folder.join("deps")).into_iter().flatten().flatten() {
        if !wanted.iter().any(|(name, _)| stale.file_name() == **name) {
            fs::remove_file(stale.path())?;
        }
    }
    wanted.iter().try_for_each(|(name, text)| embedded::refresh(&folder.join("deps").join(name), text))?;
    embedded::refresh(&folder.join("package.wit"), "package dsh-project:project;\n")?;
    Ok(folder)
}

pub fn parse(folder: &std::path::Path) -> Result<(Resolve, wit_parser::PackageId)> {
    let mut resolve = Resolve::default();
    match resolve.push_dir(folder) {
        Ok((package, _)) => Ok((resolve, package)),
        Err(error) => bail!("{}", resolve.render_error(&error)),
    }
}

impl World {
    pub fn of(project: &Project) -> Result<Self> {
        let folder = unpack(project)?;
        embedded::refresh(&folder.join("world.wit"), "")?;
        let items = items(project, &parse(&folder)?.0).context("plugin.yml")?;
        embedded::refresh(&folder.join("world.wit"), &format!("world project {{\n{items}}}\n"))?;
        let (resolve, package) = parse(&folder)?;
        Ok(Self { id: resolve.select_world(&[package], None)?, resolve })
    }

    /// With those that only lend their types.
    pub fn imports(&self) -> impl Iterator<Item = InterfaceId> {
        self.resolve.worlds[self.id].imports.values().filter_map(interface_of)
    }

    pub fn exports(&self) -> impl Iterator<Item = InterfaceId> {
        self.resolve.worlds[self.id].exports.values().filter_map(interface_of)
    }

    pub fn interfaces(&self) -> BTreeSet<InterfaceId> {
        self.imports().chain(self.exports()).collect()
    }
}

fn interface_of(item: &WorldItem) -> Option<InterfaceId> {
    if let WorldItem::Interface { id, .. } = item { Some(*id) } else { None }
}

fn items(project: &Project, resolve: &Resolve) -> Result<String> {
    let granted = |grant: &str| -> Result<Vec<String>> {
        let names =
            project.grants.get(grant).filter(|names| !names.is_null()).cloned().map(serde_json::from_value).transpose();
        Ok(names.map_err(|_| anyhow!("`grants.{grant}` must be a list of names"))?.unwrap_or_default())
    };
    let mut items = BTreeSet::new();
    let mut add = |direction: &'static str, name: &str, both_ways_if: &str| -> Result<()> {
        let id = find(resolve, name)?;
        let directions = if role(resolve, id) == both_ways_if { vec!["import", "export"] } else { vec![direction] };
        let name = full_name(resolve, id).replace(':', ":%").replace('/', "/%");
        items.extend(directions.into_iter().map(|direction| format!("  {direction} %{name};\n")));
        Ok(())
    };
    IMPORTS.iter().try_for_each(|name| add("import", name, ""))?;
    EXPORTS.iter().try_for_each(|name| add("export", name, ""))?;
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

/// A project's own version of one of our packages comes before ours, as it is the later one.
fn find(resolve: &Resolve, name: &str) -> Result<InterfaceId> {
    let all = || resolve.interfaces.iter().map(|(id, _)| id);
    let is_meant = |id: &InterfaceId| {
        let full = full_name(resolve, *id);
        name == short_name(resolve, *id) || name == full || full.split('@').next() == Some(name)
    };
    let version =
        |id: &InterfaceId| resolve.interfaces[*id].package.map(|package| &resolve.packages[package].name.version);
    all().filter(is_meant).max_by_key(version).with_context(|| {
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

/// As grants spell it.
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

/// `service`, `callback` or an event's mode; `other` for types and for what the kernel and the host offer.
pub fn role(resolve: &Resolve, id: InterfaceId) -> &str {
    let is_built_in = ["dsh:kernel/", "dsh:host/"].iter().any(|package| full_name(resolve, id).starts_with(package));
    let first = resolve.interfaces[id].functions.values().next().and_then(|function| borrowed(resolve, function, 0));
    match first.filter(|_| !is_built_in) {
        Some("context") => "service",
        other => other.unwrap_or("other"),
    }
}

/// The resource that the parameter at `place` borrows, if it does.
pub fn borrowed<'a>(resolve: &'a Resolve, function: &Function, place: usize) -> Option<&'a str> {
    let Type::Id(id) = function.params.get(place)?.ty else { return None };
    let TypeDefKind::Handle(Handle::Borrow(resource)) = resolve.types[id].kind else { return None };
    resolve.types[dealias(resolve, resource)].name.as_deref()
}

pub fn dealias(resolve: &Resolve, mut id: TypeId) -> TypeId {
    while let TypeDefKind::Type(Type::Id(inner)) = resolve.types[id].kind {
        id = inner;
    }
    id
}
