//! Finds the keys of a config that its plugin accepts and does not use.

use super::{Step, list};
use serde_json::Value as Json;

/// A property that has this keyword has no effect. The keyword's value says why.
const KEYWORD: &str = "x-dsh-unused";

/// The path of each such key that has a value, and the reason.
pub(crate) fn unused_keys<'a>(value: &Json, schema: &'a Json) -> Vec<(Vec<Step>, &'a str)> {
    if let Some(reason) = schema[KEYWORD].as_str().filter(|_| !value.is_null()) {
        return vec![(Vec::new(), reason)];
    }
    let under = |step: Step, value: &Json, schema: &'a Json| {
        let found = if schema.is_object() { unused_keys(value, schema) } else { Vec::new() };
        found.into_iter().map(move |(path, reason)| ([vec![step.clone()], path].concat(), reason))
    };
    let fields = value.as_object().into_iter().flatten().flat_map(|(key, field)| {
        under(Step::Key(key.clone()), field, schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]))
    });
    let items = value.as_array().into_iter().flatten().enumerate();
    let items = items.flat_map(|(index, item)| under(Step::Index(index), item, &schema["items"]));
    let alternatives = list(&schema["anyOf"]).iter().flat_map(|alternative| unused_keys(value, alternative));
    fields.chain(items).chain(alternatives).collect()
}
