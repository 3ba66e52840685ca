//! Checks values against JSON Schemas. This plugin is large, so it is mounted only when a schema needs it.

use boon::{CompileError, Compiler, Schemas};
use dsh_sdk::prelude::*;
use dsh_sdk::structured_output::validator;
use serde_json::Value;

/// A schema needs a base URI against which its references are resolved.
const BASE_URI: &str = "file:///schema";

struct JsonSchemaValidator;
export!(JsonSchemaValidator: validator);

impl Plugin for JsonSchemaValidator {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl validator::Guest for JsonSchemaValidator {
    async fn misfits(_: &Context, schema: String, value: String) -> Result<Vec<String>> {
        validate(serde_json::from_str(&schema)?, &serde_json::from_str(&value)?)
    }
}

fn validate(schema: Value, value: &Value) -> Result<Vec<String>> {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.enable_format_assertions();
    let unsupported = |error| Error::new("UNSUPPORTED_SCHEMA", explain(error).replace(BASE_URI, ""));
    compiler.add_resource(BASE_URI, schema).map_err(unsupported)?;
    let root = compiler.compile(BASE_URI, &mut schemas).map_err(unsupported)?;
    let causes = schemas.validate(value, root).err().into_iter().flat_map(|error| error.causes);
    Ok(causes.map(|cause| cause.to_string().replace(BASE_URI, "").replace("at '':", "at the top:")).collect())
}

fn explain(error: CompileError) -> String {
    match error {
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => format!(
            "it refers to another document, {}; copy that into `$defs`, or if it stands in `$schema`, remove that",
            url.trim_start_matches("file:///")
        ),
        CompileError::JsonPointerNotFound(place) => format!("it has a `$ref` to {place}, where nothing is"),
        CompileError::ValidationError { src, .. } => {
            let causes: Vec<_> = src.causes.iter().map(ToString::to_string).collect();
            format!(
                "it is not valid JSON Schema: {}\nFor a draft before 2020-12, name it in `$schema`.",
                causes.join("\n")
            )
        }
        error => format!("{error:#}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn each_violation_names_its_location() {
        let schema = json!({
            "$defs": {"score": {"type": "integer", "maximum": 5}},
            "properties": {"scores": {"items": {"$ref": "#/$defs/score"}}, "day": {"format": "date"}},
        });
        assert_eq!(validate(schema.clone(), &json!({"scores": [5], "day": "2024-02-29"})), Ok(vec![]));
        let found = validate(schema, &json!({"scores": [1, 6], "day": "2023-02-29"})).unwrap();
        assert_eq!(found.len(), 2);
        assert!(["'/scores/1'", "'/day'"].iter().all(|place| found.concat().contains(place)), "{found:?}");
        assert!(validate(json!({"minLength": 1}), &json!("")).unwrap()[0].starts_with("at the top: "));
        assert_eq!(validate(json!(false), &json!(1)).unwrap().len(), 1);
    }

    #[test]
    fn an_older_draft_is_read_by_its_own_rules() {
        let schema =
            json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true});
        assert_eq!([1, 2].map(|n| validate(schema.clone(), &json!(n)).unwrap().len()), [1, 0]);
    }

    #[test]
    fn a_schema_that_can_not_be_enforced_is_refused() {
        for (schema, why) in [
            (json!({"$ref": "https://example.com/a.json"}), "another document, https://example.com/a.json"),
            (json!({"$ref": "#/$defs/gone"}), "`$ref` to #/$defs/gone"),
            (json!({"properties": {"n": {"type": "int"}}}), "/properties/n/type"),
            (json!({"pattern": "^(?!a)"}), "pattern"),
        ] {
            let error = validate(schema, &Value::Null).unwrap_err();
            assert!(error.is("UNSUPPORTED_SCHEMA") && error.message.contains(why), "{error}");
        }
    }
}
