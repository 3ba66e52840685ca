//! Parses and validates the input from a workflow's caller and from its script.

use dsh_sdk::prelude::*;
use dsh_sdk::schema;
use serde_json::Value;

const OPTIONS: [&str; 5] = ["label", "phase", "schema", "provider", "model"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Meta {
    pub name: String,
    description: String,
    #[expect(dead_code, reason = "it is for people")]
    when_to_use: Option<String>,
    #[serde(default)]
    pub phases: Vec<Phase>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub title: String,
    #[expect(dead_code, reason = "it is for people")]
    detail: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
pub struct Task {
    #[serde(skip)]
    pub prompt: String,
    pub label: Option<String>,
    pub phase: Option<String>,
    pub schema: Option<Value>,
    pub provider: Option<String>,
    pub model: Option<String>,
}

pub fn parse_meta(json: &str) -> Result<Meta> {
    let invalid = |why: String| Error::new("META_INVALID", format!("the workflow's meta is invalid: {why}"));
    let meta: Meta = serde_json::from_str(json).map_err(|error| invalid(error.to_string()))?;
    let titles = meta.phases.iter().map(|phase| &phase.title);
    if titles.chain([&meta.name, &meta.description]).any(|text| text.trim().is_empty()) {
        return Err(invalid("its name, description and phase titles can't be blank".into()));
    }
    Ok(meta)
}

pub fn parse_args(json: Option<&str>) -> Result<Value> {
    let args = serde_json::from_str(json.unwrap_or("{}")).ok().filter(Value::is_object);
    args.ok_or_else(|| invalid_argument("the workflow's args must be an object"))
}

/// Parses the arguments of an `agent()` call. `call` also holds the phase that the script is in.
pub fn parse_task(mut call: Value) -> Result<Task> {
    let prompt = call["prompt"].as_str().filter(|prompt| !prompt.trim().is_empty()).map(String::from);
    let prompt = prompt.ok_or_else(|| invalid_argument("agent() takes a prompt that is not blank"))?;
    let options = call["options"].as_object().ok_or_else(|| invalid_argument("agent() takes options as an object"))?;
    if let Some(unknown) = options.keys().find(|key| !OPTIONS.contains(&key.as_str())) {
        let message = format!("agent() has no option `{unknown}`; there are {}", OPTIONS.join(", "));
        return Err(Error::new("UNSUPPORTED_OPTION", message));
    }
    let task: Task = serde_json::from_value(call["options"].take())
        .map_err(|error| invalid_argument(format!("an option of agent() is invalid: {error}")))?;
    if let Some(schema) = &task.schema {
        let checked =
            if schema["type"] == "object" { schema::check(schema) } else { Err("it must be an object's".into()) };
        checked.map_err(|why| Error::new("UNSUPPORTED_SCHEMA", format!("agent() can't use this schema: {why}")))?;
    }
    Ok(Task { prompt, phase: task.phase.or(call["phase"].as_str().map(String::from)), ..task })
}

pub fn invalid_argument(message: impl Into<String>) -> Error {
    Error::new("INVALID_ARGUMENT", message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_bad_call_of_agent_has_its_own_code() {
        for (prompt, options, code) in [
            (json!(" "), json!({}), "INVALID_ARGUMENT"),
            (json!(1), json!({}), "INVALID_ARGUMENT"),
            (json!("a"), json!([]), "INVALID_ARGUMENT"),
            (json!("a"), json!({"label": 1}), "INVALID_ARGUMENT"),
            (json!("a"), json!({"effort": "high"}), "UNSUPPORTED_OPTION"),
            (json!("a"), json!({"schema": {"type": "string"}}), "UNSUPPORTED_SCHEMA"),
            (json!("a"), json!({"schema": {"type": "object", "$ref": "b"}}), "UNSUPPORTED_SCHEMA"),
        ] {
            assert_eq!(parse_task(json!({"prompt": prompt, "options": options})).unwrap_err().code, code, "{options}");
        }
    }

    #[test]
    fn an_agent_is_in_the_current_phase_unless_it_names_one() {
        let phase =
            |options| parse_task(json!({"prompt": "a", "options": options, "phase": "now"})).unwrap().phase.unwrap();
        assert_eq!([phase(json!({})), phase(json!({"phase": "own"}))], ["now", "own"]);
    }

    #[test]
    fn meta_needs_a_name_and_a_description() {
        assert!(parse_meta(r#"{"name": "a", "description": "b", "phases": [{"title": "c"}]}"#).is_ok());
        for bad in [r#"{"name": "a"}"#, r#"{"name": " ", "description": "b"}"#, "[]"] {
            assert!(parse_meta(bad).is_err_and(|error| error.is("META_INVALID")), "{bad}");
        }
    }
}
