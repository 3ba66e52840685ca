//! Component values as JSON, for `!!js ctx.service.field`.

use serde_json::{Value, json};
use wasmtime::component::Val;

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
        Val::Option(Some(inner)) | Val::Result(Ok(Some(inner))) => from_val(inner),
        _ => Value::Null,
    }
}

/// How JavaScript spells a WIT name.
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
