//! The JSON Schema of a component type, matching the conversion in `json.rs`. Each function returns `None` for a type
//! that has no JSON form.

use crate::json::camel_case;
use serde_json::{Map, Value, json};
use wasmtime::component::Type;

pub(crate) fn of_payload(ty: Option<Type>) -> Option<Value> {
    ty.map_or(Some(json!({"type": "null"})), of)
}

pub(crate) fn of_fields<'a>(fields: impl Iterator<Item = (&'a str, Type)>) -> Option<Value> {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, ty) in fields {
        required.extend((!matches!(ty, Type::Option(_))).then(|| camel_case(name)));
        properties.insert(camel_case(name), of(ty)?);
    }
    Some(json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}))
}

fn of_cases<'a>(cases: impl Iterator<Item = (&'a str, Option<Type>)>) -> Option<Value> {
    let of_case = |(name, payload): (&str, Option<Type>)| match payload {
        None => Some(json!({"type": "string", "const": name})),
        Some(ty) => {
            let mut schema = of_fields([(name, ty)].into_iter())?;
            schema["required"] = json!([camel_case(name)]);
            Some(schema)
        }
    };
    let mut cases = cases.map(of_case).collect::<Option<Vec<_>>>()?;
    if cases.len() == 1 { cases.pop() } else { Some(json!({"oneOf": cases})) }
}

fn of(ty: Type) -> Option<Value> {
    Some(match ty {
        Type::Bool => json!({"type": "boolean"}),
        Type::S8 | Type::S16 | Type::S32 | Type::S64 | Type::U8 | Type::U16 | Type::U32 | Type::U64 => {
            json!({"type": "integer"})
        }
        Type::Float32 | Type::Float64 => json!({"type": "number"}),
        Type::Char => json!({"type": "string", "description": "One character."}),
        Type::String => json!({"type": "string"}),
        Type::List(list) => json!({"type": "array", "items": of(list.ty())?}),
        Type::Record(record) => of_fields(record.fields().map(|field| (field.name, field.ty)))?,
        Type::Tuple(tuple) => {
            let items = tuple.types().map(of).collect::<Option<Value>>()?;
            json!({"type": "array", "description": format!("Exactly these items: {items}")})
        }
        Type::Variant(variant) => of_cases(variant.cases().map(|case| (case.name, case.ty)))?,
        Type::Result(result) => of_cases([("ok", result.ok()), ("err", result.err())].into_iter())?,
        Type::Enum(cases) => json!({"type": "string", "enum": Vec::from_iter(cases.names())}),
        Type::Flags(flags) => {
            json!({"type": "array", "items": {"type": "string", "enum": Vec::from_iter(flags.names())}})
        }
        Type::Option(option) => match option.ty() {
            inner @ Type::Option(_) => of(inner)?,
            inner => json!({"oneOf": [of(inner)?, {"type": "null"}]}),
        },
        _ => return None,
    })
}
