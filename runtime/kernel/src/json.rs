//! Component values as JSON, for `!!js ctx.service.field` and for libraries.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

pub(crate) fn from_val(value: &Val) -> Value {
    match value {
        Val::Bool(value) => json!(value),
        Val::S8(value) => json!(value),
        Val::U8(value) => json!(value),
        Val::S16(value) => json!(value),
        Val::U16(value) => json!(value),
        Val::S32(value) => json!(value),
        Val::U32(value) => json!(value),
        Val::S64(value) => json!(value),
        Val::U64(value) => json!(value),
        Val::Float32(value) => json!(value),
        Val::Float64(value) => json!(value),
        Val::Char(value) => json!(value),
        Val::String(text) | Val::Enum(text) | Val::Variant(text, None) => json!(text),
        Val::Flags(names) => json!(names),
        Val::List(items) | Val::Tuple(items) => items.iter().map(from_val).collect(),
        Val::Record(fields) => fields.iter().map(|(name, field)| (camel_case(name), from_val(field))).collect(),
        Val::Variant(case, Some(inner)) => json!({camel_case(case): from_val(inner)}),
        Val::Option(Some(inner)) => from_val(inner),
        Val::Result(Ok(inner)) => from_val(&Val::Variant("ok".into(), inner.clone())),
        Val::Result(Err(inner)) => from_val(&Val::Variant("err".into(), inner.clone())),
        _ => Value::Null,
    }
}

/// Converts a JSON object, which must have exactly these fields, except that it may leave out an option.
pub(crate) fn fields_to_vals<'a>(
    object: &Value,
    fields: impl Iterator<Item = (&'a str, Type)>,
) -> Result<Vec<(String, Val)>, String> {
    let given = object.as_object().ok_or("expected an object")?;
    let fields: Vec<_> = fields.collect();
    let names: Vec<_> = fields.iter().map(|(name, _)| camel_case(name)).collect();
    if let Some(unknown) = given.keys().find(|key| !names.contains(key)) {
        return Err(format!("unknown field `{unknown}`; the fields are [{}]", names.join(", ")));
    }
    fields.iter().map(|(name, ty)| Ok((name.to_string(), field_to_val(object, name, ty)?))).collect()
}

fn field_to_val(object: &Value, name: &str, ty: &Type) -> Result<Val, String> {
    let name = camel_case(name);
    to_val(&object[&name], ty).map_err(|why| format!("{name}: {why}"))
}

fn to_val(json: &Value, ty: &Type) -> Result<Val, String> {
    let items = || json.as_array().ok_or("expected a list");
    Ok(match ty {
        Type::Bool => Val::Bool(read(json)?),
        Type::S8 => Val::S8(read(json)?),
        Type::U8 => Val::U8(read(json)?),
        Type::S16 => Val::S16(read(json)?),
        Type::U16 => Val::U16(read(json)?),
        Type::S32 => Val::S32(read(json)?),
        Type::U32 => Val::U32(read(json)?),
        Type::S64 => Val::S64(read(json)?),
        Type::U64 => Val::U64(read(json)?),
        Type::Float32 => Val::Float32(read(json)?),
        Type::Float64 => Val::Float64(read(json)?),
        Type::Char => Val::Char(read(json)?),
        Type::String => Val::String(read(json)?),
        Type::List(list) => Val::List(items()?.iter().map(|item| to_val(item, &list.ty())).collect::<Result<_, _>>()?),
        Type::Tuple(tuple) if items()?.len() != tuple.types().len() => {
            return Err(format!("expected {} items", tuple.types().len()));
        }
        Type::Tuple(tuple) => Val::Tuple(
            items()?.iter().zip(tuple.types()).map(|(item, ty)| to_val(item, &ty)).collect::<Result<_, _>>()?,
        ),
        Type::Record(record) => Val::Record(fields_to_vals(json, record.fields().map(|field| (field.name, field.ty)))?),
        Type::Variant(variant) => {
            let (name, payload) = case(json, variant.cases().map(|case| (case.name, case.ty)))?;
            Val::Variant(name, payload)
        }
        Type::Result(result) => {
            let (name, payload) = case(json, [("ok", result.ok()), ("err", result.err())].into_iter())?;
            Val::Result(if name == "ok" { Ok(payload) } else { Err(payload) })
        }
        Type::Enum(cases) => Val::Enum(case(json, cases.names().map(|name| (name, None)))?.0),
        Type::Flags(flags) => {
            let set = items()?.iter().map(|flag| Ok(case(flag, flags.names().map(|name| (name, None)))?.0));
            Val::Flags(set.collect::<Result<_, String>>()?)
        }
        Type::Option(_) if json.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(Box::new(to_val(json, &option.ty())?))),
        _ => return Err("its type has no form in JSON".into()),
    })
}

fn read<T: serde::de::DeserializeOwned>(json: &Value) -> Result<T, String> {
    T::deserialize(json).map_err(|error| error.to_string())
}

fn case<'a>(
    json: &Value,
    mut cases: impl Iterator<Item = (&'a str, Option<Type>)>,
) -> Result<(String, Option<Box<Val>>), String> {
    let is_meant = |(name, payload): &(&str, Option<Type>)| match payload {
        Some(_) => json.get(camel_case(name)).is_some(),
        None => json == name,
    };
    let (name, payload) = cases.find(is_meant).ok_or("this is none of its cases")?;
    Ok((name.into(), payload.map(|ty| field_to_val(json, name, &ty).map(Box::new)).transpose()?))
}

/// Converts a WIT name to the form that JavaScript uses.
pub(crate) fn camel_case(name: &str) -> String {
    let mut words = name.split('-');
    let first = words.next().unwrap_or_default().to_string();
    words.fold(first, |joined, word| {
        let (initial, rest) = word.split_at(word.len().min(1));
        joined + &initial.to_uppercase() + rest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_and_options_read_as_javascript_would() {
        let some = Val::Option(Some(Box::new(Val::List(vec![Val::U32(1)]))));
        let record = Val::Record(vec![("api-key-env".into(), some), ("port".into(), Val::Option(None))]);
        assert_eq!(from_val(&record), json!({"apiKeyEnv": [1], "port": null}));
    }
}
