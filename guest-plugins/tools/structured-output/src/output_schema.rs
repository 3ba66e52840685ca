//! An output schema, and the tool parameters that represent it.

use crate::{keywords, outline};
use dsh_sdk::schema;
use serde_json::{Value, json};

/// The limit on a schema's size, measured without white space. A tool's whole definition is limited to 64 KiB.
const MAX_SCHEMA_BYTES: usize = 48 << 10;
const MAX_OUTLINE_BYTES: usize = 12 << 10;

const DESCRIPTION: &str = "Hands in your final answer and ends your turn.";

pub struct OutputSchema {
    pub schema: Value,
    pub parameters: Value,
    /// Whether every value that matches `parameters` also fits the schema. If not, `parameters` is only the schema's
    /// outline.
    pub is_exact: bool,
    /// Tool parameters must be an object, so an answer of any other type is wrapped in the field `value`.
    is_wrapped: bool,
}

impl OutputSchema {
    pub fn parse(text: &str) -> Result<Self, String> {
        let schema: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error})"))?;
        let fields = schema.as_object().ok_or(r#"it must be an object, such as {"type": "string"}"#)?;
        if !fields.is_empty() && !fields.keys().any(|key| keywords::constrains(key)) {
            return Err(match ["schema", "json_schema"].into_iter().find(|key| fields.contains_key(*key)) {
                Some(key) => format!("it is a wrapper; give only what is under `{key}`"),
                None => "it has no `type` or other constraint; give a JSON Schema, not an example".into(),
            });
        }
        let size = schema.to_string().len();
        if size > MAX_SCHEMA_BYTES {
            return Err(format!("it has {size} bytes without white space, and the limit is {MAX_SCHEMA_BYTES}"));
        }
        let is_exact = schema::check(&schema).is_ok();
        let mut root = if is_exact { schema.clone() } else { outline::build(&schema, MAX_OUTLINE_BYTES) };
        // Some providers refuse `$schema` in a tool's parameters.
        root.as_object_mut().and_then(|root| root.shift_remove("$schema"));
        if root.get("type").is_none() && root.get("properties").is_some() {
            root["type"] = "object".into();
        }
        let is_wrapped = root["type"] != "object";
        let parameters = match is_wrapped {
            true => json!({"type": "object", "properties": {"value": root}, "required": ["value"]}),
            false => root,
        };
        Ok(Self { schema, parameters, is_exact, is_wrapped })
    }

    pub fn description(&self) -> String {
        let subject = if self.is_wrapped { "`value`" } else { "The arguments" };
        match self.is_exact {
            true => DESCRIPTION.into(),
            false => format!("{DESCRIPTION} {subject} must fit this JSON Schema: {}", self.schema),
        }
    }

    pub fn extract_value(&self, mut arguments: Value) -> Value {
        if self.is_wrapped { arguments["value"].take() } else { arguments }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_object_is_the_arguments_themselves() {
        for (schema, expected) in [
            (json!({"type": "object"}), json!({"value": 1})),
            (json!({"properties": {"value": {"minimum": 0}}}), json!({"value": 1})),
            (json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "object"}}}), json!({"value": 1})),
            (json!({"type": "integer"}), json!(1)),
            (json!({"type": ["object", "integer"]}), json!(1)),
            (json!({}), json!(1)),
        ] {
            let output_schema = OutputSchema::parse(&schema.to_string()).unwrap();
            assert_eq!(
                (&output_schema.parameters["type"], schema::check(&output_schema.parameters)),
                (&json!("object"), Ok(()))
            );
            assert_eq!(output_schema.extract_value(json!({"value": 1})), expected, "{schema}");
        }
    }

    #[test]
    fn the_model_is_told_what_the_parameters_leave_out() {
        assert_eq!(OutputSchema::parse(r#"{"type":"string"}"#).unwrap().description(), DESCRIPTION);
        let bounded = r#"{"type":"string","maxLength":3}"#;
        assert!(OutputSchema::parse(bounded).unwrap().description().ends_with(bounded));
    }

    #[test]
    fn text_that_is_not_a_schema_is_refused() {
        for (text, why) in [
            ("[]", "must be an object"),
            (r#"{"title": "Fix the bug", "score": 3}"#, "not an example"),
            (r#"{"name": "a", "strict": true, "schema": {"type": "object"}}"#, "under `schema`"),
            (&json!({"const": "x".repeat(50_000)}).to_string(), "the limit is 49152"),
        ] {
            assert!(OutputSchema::parse(text).is_err_and(|refusal| refusal.contains(why)), "{why}");
        }
    }
}
