//! Describes a world as a table, which an SDK uses at run time to find functions and convert values.

use crate::world::{self, World};
use anyhow::{Result, bail};
use semver::Version;
use serde_json::{Map, Value, json};
use wit_parser::{Function, FunctionKind, Handle, InterfaceId, Resolve, Stability, Type, TypeDefKind, TypeId};

/// A type, one level deep and without aliases.
pub enum Shape {
    /// A primitive type, by its name in WIT.
    Scalar(String),
    Bytes,
    List(Type),
    Option(Type),
    Tuple(Vec<Type>),
    Record(Vec<(String, Type)>),
    /// A variant, or a `result` with the cases `ok` and `err`.
    Variant(Vec<(String, Option<Type>)>),
    Enum(Vec<String>),
    Flags(Vec<String>),
    Handle {
        resource: TypeId,
        is_owned: bool,
    },
}

pub fn shape(resolve: &Resolve, ty: Type) -> Result<Shape> {
    let Type::Id(id) = ty else { return Ok(Shape::Scalar(format!("{ty:?}").to_lowercase())) };
    Ok(match &resolve.types[id].kind {
        TypeDefKind::Type(inner) => shape(resolve, *inner)?,
        TypeDefKind::List(Type::U8) => Shape::Bytes,
        TypeDefKind::List(item) => Shape::List(*item),
        TypeDefKind::Option(inner) => Shape::Option(*inner),
        TypeDefKind::Tuple(tuple) => Shape::Tuple(tuple.types.clone()),
        TypeDefKind::Record(record) => Shape::Record(record.fields.iter().map(|it| (it.name.clone(), it.ty)).collect()),
        TypeDefKind::Variant(variant) => {
            Shape::Variant(variant.cases.iter().map(|it| (it.name.clone(), it.ty)).collect())
        }
        TypeDefKind::Result(result) => Shape::Variant(vec![("ok".into(), result.ok), ("err".into(), result.err)]),
        TypeDefKind::Enum(cases) => Shape::Enum(cases.cases.iter().map(|case| case.name.clone()).collect()),
        TypeDefKind::Flags(flags) => Shape::Flags(flags.flags.iter().map(|flag| flag.name.clone()).collect()),
        TypeDefKind::Handle(handle @ (Handle::Own(resource) | Handle::Borrow(resource))) => {
            Shape::Handle { resource: world::dealias(resolve, *resource), is_owned: matches!(handle, Handle::Own(_)) }
        }
        other => bail!("the project's WIT has a {}, which can't cross between plugins", other.as_str()),
    })
}

/// The type that a function returns when it succeeds.
pub fn ok_type(resolve: &Resolve, function: &Function) -> Option<Type> {
    match function.result? {
        Type::Id(id) if let TypeDefKind::Result(result) = &resolve.types[id].kind => result.ok,
        other => Some(other),
    }
}

/// The index of the parameter that the SDK fills with the current context.
pub fn context_index(resolve: &Resolve, function: &Function) -> Option<usize> {
    let first = usize::from(function.kind.resource().is_some() && function.name.starts_with("[method]"));
    (first..2).find(|index| world::borrowed(resolve, function, *index) == Some("context"))
}

/// Whether a later version added the function to its interface. A provider's source may leave such a function out.
pub fn is_addition(resolve: &Resolve, id: InterfaceId, function: &Function) -> bool {
    since(&function.stability) > since(&resolve.interfaces[id].stability)
}

fn since(stability: &Stability) -> Option<&Version> {
    if let Stability::Stable { since, .. } = stability { Some(since) } else { None }
}

pub fn freestanding_functions(resolve: &Resolve, id: InterfaceId) -> impl Iterator<Item = &Function> {
    let is_plain = |kind: &FunctionKind| matches!(kind, FunctionKind::Freestanding | FunctionKind::AsyncFreestanding);
    resolve.interfaces[id].functions.values().filter(move |function| is_plain(&function.kind))
}

/// Lists the interfaces by their short names. If `types` is given, shapes are added to it, and each function refers to
/// them by index.
pub fn table(world: &World, mut types: Option<&mut Vec<Value>>) -> Result<Value> {
    let (resolve, mut interfaces) = (&world.resolve, Map::new());
    for id in world.interfaces() {
        let mut functions = Map::new();
        for function in freestanding_functions(resolve, id) {
            let mut entry =
                json!({"cx": context_index(resolve, function), "added": is_addition(resolve, id, function)});
            if let Some(types) = &mut types {
                let parameters = function.params.iter().map(|parameter| intern(resolve, parameter.ty, types));
                entry["parameters"] = parameters.collect::<Result<Value>>()?;
                entry["result"] = ok_type(resolve, function).map(|ty| intern(resolve, ty, types)).transpose()?.into();
            }
            functions.insert(function.name.clone(), entry);
        }
        let entry = json!({
            "name": world::full_name(resolve, id),
            "number": id.index(),
            "role": world::role(resolve, id),
            "imported": world.imports().any(|other| other == id),
            "exported": world.exports().any(|other| other == id),
            "functions": functions,
        });
        interfaces.insert(world::short_name(resolve, id), entry);
    }
    Ok(interfaces.into())
}

fn intern(resolve: &Resolve, ty: Type, types: &mut Vec<Value>) -> Result<usize> {
    let mut inner = |ty| intern(resolve, ty, types);
    let entry = match shape(resolve, ty)? {
        Shape::Scalar(kind) => json!({"kind": kind}),
        Shape::Bytes => json!({"kind": "bytes"}),
        Shape::List(item) => json!({"kind": "list", "item": inner(item)?}),
        Shape::Option(item) => json!({"kind": "option", "item": inner(item)?}),
        Shape::Tuple(items) => {
            json!({"kind": "tuple", "items": items.into_iter().map(inner).collect::<Result<Value>>()?})
        }
        Shape::Record(fields) => {
            let fields = fields.into_iter().map(|(name, ty)| Ok((name, inner(ty)?)));
            json!({"kind": "record", "members": fields.collect::<Result<Value>>()?})
        }
        Shape::Variant(cases) => {
            let cases = cases.into_iter().map(|(name, ty)| Ok((name, ty.map(&mut inner).transpose()?)));
            json!({"kind": "variant", "members": cases.collect::<Result<Value>>()?})
        }
        Shape::Flags(names) => json!({"kind": "flags", "names": names}),
        Shape::Enum(_) => json!({"kind": "enum"}),
        Shape::Handle { .. } => json!({"kind": "handle"}),
    };
    Ok(types.iter().position(|known| *known == entry).unwrap_or_else(|| {
        types.push(entry);
        types.len() - 1
    }))
}
