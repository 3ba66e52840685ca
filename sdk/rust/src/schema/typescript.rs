//! Schemas as TypeScript types.

use serde_json::Value;

/// The TypeScript type of `schema`, on one line. With `describe`, fields get their descriptions as comments.
pub fn type_of(schema: &Value, describe: bool) -> String {
    alternatives(schema, describe).join(" | ")
}

fn alternatives(schema: &Value, describe: bool) -> Vec<String> {
    let named = |name: &Value| match name.as_str() {
        Some("object") => object(schema, describe),
        Some("array") => match alternatives(&schema["items"], describe).as_slice() {
            [only] => format!("{only}[]"),
            several => format!("({})[]", several.join(" | ")),
        },
        Some("integer") => "number".into(),
        Some(name @ ("string" | "number" | "boolean" | "null")) => name.into(),
        _ => "unknown".into(),
    };
    match (schema.get("const"), &schema["enum"], &schema["oneOf"], &schema["type"]) {
        (Some(only), ..) => vec![only.to_string()],
        (_, Value::Array(values), ..) => values.iter().map(Value::to_string).collect(),
        (_, _, Value::Array(cases), _) => cases.iter().flat_map(|case| alternatives(case, describe)).collect(),
        (.., Value::Array(names)) => names.iter().map(named).collect(),
        (.., name) => vec![named(name)],
    }
}

fn object(schema: &Value, describe: bool) -> String {
    let Some(properties) = schema["properties"].as_object() else {
        return format!("Record<string, {}>", type_of(&schema["additionalProperties"], describe));
    };
    let field = |(name, field): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
        let comment = field["description"].as_str().filter(|_| describe).map(|text| comment(text) + " ");
        let mark = if is_required { "" } else { "?" };
        format!("{}{}{mark}: {}", comment.unwrap_or_default(), key(name), type_of(field, describe))
    };
    format!("{{{}}}", Vec::from_iter(properties.iter().map(field)).join("; "))
}

/// A property's name, quoted if it must be.
pub fn key(name: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_identifier = name.chars().all(is_word) && name.starts_with(|first: char| !first.is_ascii_digit());
    if is_identifier { name.into() } else { Value::from(name).to_string() }
}

/// A one-line doc comment that `text` can't close early.
pub fn comment(text: &str) -> String {
    format!("/** {} */", Vec::from_iter(text.split_whitespace()).join(" ").replace("*/", "*\\/"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_keyword_has_a_type() {
        for (schema, expected) in [
            (json!({}), "unknown"),
            (json!(true), "unknown"),
            (json!({"type": ["integer", "null"]}), "number | null"),
            (json!({"type": "string", "enum": ["a", "b\"c"]}), r#""a" | "b\"c""#),
            (json!({"oneOf": [{"const": null}, {"type": "array"}]}), "null | unknown[]"),
            (json!({"type": "array", "items": {"enum": [1, 2]}}), "(1 | 2)[]"),
            (json!({"type": "object", "additionalProperties": {"type": "boolean"}}), "Record<string, boolean>"),
            (
                json!({"type": "object", "required": ["a"], "properties": {"a": {}, "b-c": {}, "1": {}, "": {}}}),
                r#"{a: unknown; "b-c"?: unknown; "1"?: unknown; ""?: unknown}"#,
            ),
        ] {
            assert_eq!(type_of(&schema, true), expected);
        }
    }

    #[test]
    fn a_description_stays_a_comment() {
        let schema = json!({"type": "object", "properties": {"glob": {"description": "Such as\n```\n**/*.rs"}}});
        assert_eq!(type_of(&schema, true), r"{/** Such as ``` **\/*.rs */ glob?: unknown}");
        assert_eq!(type_of(&schema, false), "{glob?: unknown}");
    }
}
