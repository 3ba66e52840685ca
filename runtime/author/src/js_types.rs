//! Generates the TypeScript declarations of the services and events in a project's world.

use crate::shapes::{self, Shape};
use crate::world::{self, World};
use anyhow::Result;
use heck::ToLowerCamelCase;
use std::fmt::Write;
use wit_parser::{Resolve, Type};

pub fn declare(world: &World) -> Result<String> {
    let (resolve, mut services, mut events) = (&world.resolve, String::new(), String::new());
    for id in world.interfaces() {
        let (name, mut members) = (world::short_name(resolve, id), String::new());
        let is_event = ["emit", "parallel", "serial", "waterfall"].contains(&world::role(resolve, id));
        for function in shapes::freestanding_functions(resolve, id) {
            let skipped = shapes::context_index(resolve, function).map_or(0, |index| index + 1);
            let parameters =
                function.params.iter().skip(skipped).map(|parameter| typescript_type(resolve, parameter.ty));
            let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
            let result =
                shapes::ok_type(resolve, function).map_or(Ok("void".into()), |ty| typescript_type(resolve, ty))?;
            let added = shapes::is_addition(resolve, id, function);
            let (function, via) = (function.name.to_lower_camel_case(), if skipped == 2 { "[Handle]" } else { "[]" });
            match is_event {
                true if added => {}
                true => write!(members, "event: {parameters}; result: {result};")?,
                false => write!(
                    members,
                    "\n      {function}: {{ via: {via}; parameters: [{parameters}]; result: {result}; added: {added} }};"
                )?,
            }
        }
        if !members.is_empty() {
            writeln!(if is_event { &mut events } else { &mut services }, "    {name:?}: {{ {members} }};")?;
        }
    }
    Ok(format!(
        "import type {{ Handle }} from './types.ts';\n\ndeclare module './types.ts' {{\n  \
         interface Services {{\n{services}  }}\n  interface Events {{\n{events}  }}\n}}\n"
    ))
}

fn typescript_type(resolve: &Resolve, ty: Type) -> Result<String> {
    let joined = |parts: Result<Vec<String>>, separator| parts.map(|parts| parts.join(separator));
    let quoted = |names: Vec<String>| Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(" | ");
    Ok(match shapes::shape(resolve, ty)? {
        Shape::Scalar(name) if name == "bool" => "boolean".into(),
        Shape::Scalar(name) if name == "string" || name == "char" => "string".into(),
        Shape::Scalar(_) => "number".into(),
        Shape::Bytes => "Uint8Array".into(),
        Shape::List(item) => format!("Array<{}>", typescript_type(resolve, item)?),
        Shape::Option(inner) => format!("{} | null", typescript_type(resolve, inner)?),
        Shape::Tuple(items) => {
            format!("[{}]", joined(items.into_iter().map(|ty| typescript_type(resolve, ty)).collect(), ", ")?)
        }
        Shape::Record(fields) => {
            let field = |(name, ty): (String, Type)| {
                Ok(format!("{}: {}", name.to_lower_camel_case(), typescript_type(resolve, ty)?))
            };
            format!("{{ {} }}", joined(fields.into_iter().map(field).collect(), "; ")?)
        }
        Shape::Variant(cases) => {
            let case = |(name, payload): (String, Option<Type>)| match payload {
                Some(ty) => Ok(format!("{{ {name:?}: {} }}", typescript_type(resolve, ty)?)),
                None => Ok(format!("{name:?}")),
            };
            joined(cases.into_iter().map(case).collect(), " | ")?
        }
        Shape::Enum(names) => quoted(names),
        Shape::Flags(names) => format!("Array<{}>", quoted(names)),
        Shape::Handle { .. } => "Handle".into(),
    })
}
