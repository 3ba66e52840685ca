//! `docs/plugins/reference.md`, from the WIT and its comments.

use crate::{embedded, wit, world};
use anyhow::Result;
use std::fmt::Write;
use wit_parser::{Docs, Function, Handle, Resolve, Type, TypeDefKind};

const INTRODUCTION: &str = "\
# Seams and events

Generated from [`wit/deps`](../../wit/deps), which also defines the types. Each heading is the name that grants and SDKs
use. The context, an event's mode and the handle of a callback are left out of the parameters, and every function may
fail with an `error`.
";

pub fn reference() -> Result<String> {
    let folder = tempfile::tempdir()?;
    embedded::unpack("wit/deps", &folder.path().join("deps"))?;
    embedded::write(&folder.path().join("root.wit"), b"package dsh:reference;")?;
    let (resolve, _) = wit::parse(folder.path())?;
    let mut packages: Vec<_> = resolve.packages.iter().map(|(_, package)| package).collect();
    packages.sort_by_key(|package| &package.name.name);
    let mut page = INTRODUCTION.to_string();
    for package in packages {
        let shown = package.interfaces.values().filter(|id| world::role(&resolve, **id) != "other");
        for (index, id) in shown.enumerate() {
            if index == 0 {
                write!(page, "\n## {}\n{}", package.name.name, paragraph(&package.docs))?;
            }
            let (interface, name) = (&resolve.interfaces[*id], world::short_name(&resolve, *id));
            let role = match world::role(&resolve, *id) {
                role @ ("service" | "callback") => role.into(),
                mode => format!("{mode} event"),
            };
            writeln!(page, "\n### `{name}` ({role})\n{}", paragraph(&interface.docs))?;
            for function in interface.functions.values() {
                let about = function.docs.contents.as_deref().map(|text| format!(": {}", text.replace('\n', "\n  ")));
                writeln!(page, "- `{}`{}", signature(&resolve, function), about.unwrap_or_default())?;
            }
        }
    }
    Ok(page)
}

fn paragraph(docs: &Docs) -> String {
    docs.contents.as_deref().map(|text| format!("\n{text}\n")).unwrap_or_default()
}

fn signature(resolve: &Resolve, function: &Function) -> String {
    let own = function.params.iter().skip(crate::shapes::context_index(resolve, function).map_or(0, |index| index + 1));
    let parameters = Vec::from_iter(own.map(|it| format!("{}: {}", it.name, wit_type(resolve, it.ty)))).join(", ");
    let result = crate::shapes::ok_type(resolve, function).map(|ty| format!(" -> {}", wit_type(resolve, ty)));
    format!("{}({parameters}){}", function.name, result.unwrap_or_default())
}

fn wit_type(resolve: &Resolve, ty: Type) -> String {
    let Type::Id(id) = ty else { return format!("{ty:?}").to_lowercase() };
    match (&resolve.types[id].name, &resolve.types[id].kind) {
        (Some(name), _) => name.clone(),
        (None, TypeDefKind::List(item)) => format!("list<{}>", wit_type(resolve, *item)),
        (None, TypeDefKind::Option(item)) => format!("option<{}>", wit_type(resolve, *item)),
        (None, TypeDefKind::Tuple(tuple)) => {
            format!("tuple<{}>", Vec::from_iter(tuple.types.iter().map(|item| wit_type(resolve, *item))).join(", "))
        }
        (None, TypeDefKind::Handle(Handle::Own(resource) | Handle::Borrow(resource))) => {
            wit_type(resolve, Type::Id(*resource))
        }
        (None, other) => other.as_str().into(),
    }
}
