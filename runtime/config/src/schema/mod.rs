//! Checks a config against the JSON Schema that schemars derives, fills in its defaults, and makes each string of
//! `"format": "path"` absolute, since plugins don't know the working directory.
//!
//! A general validator would do neither of the two things that matter here: complete the config, and say which key or
//! alternative was meant. Keywords that this module doesn't know are ignored, and left to the plugin's own parsing.

mod mismatch;
#[cfg(test)]
mod tests;
mod unused;

use std::path::Path;

use serde_json::{Map, Value as Json};

use crate::Environment;
use crate::nearest::{is_typo, suggest};
use mismatch::Problem;
pub(crate) use mismatch::{Mismatch, Step};
pub(crate) use unused::unused_keys;

type Result = std::result::Result<(), Mismatch>;

pub(crate) fn conform(value: &mut Json, schema: &Json, env: &Environment) -> Result {
    check_choice(value, schema)?;
    match value {
        Json::Number(number) => check_range(number.as_f64().unwrap_or_default(), schema)?,
        Json::Object(object) => conform_object(object, schema, env)?,
        Json::String(path) if schema["format"] == "path" => {
            *path = env.absolute(Path::new(path)).to_string_lossy().into_owned();
        }
        Json::Array(items) => {
            if let Some(maximum) = schema["maxItems"].as_u64().filter(|maximum| items.len() as u64 > *maximum) {
                return Err(Mismatch::here(Problem::TooMany(maximum)));
            }
            for (index, item) in items.iter_mut().enumerate() {
                conform(item, &schema["items"], env).map_err(|mismatch| mismatch.under(Step::Index(index)))?;
            }
        }
        _ => {}
    }
    list(&schema["allOf"]).iter().try_for_each(|part| conform(value, part, env))?;
    // serde takes the first alternative that fits, so `oneOf` need not be exclusive.
    conform_to_any(value, list(&schema["oneOf"]), env)?;
    conform_to_any(value, list(&schema["anyOf"]), env)
}

/// Returns a keyword's value as a list, whether it holds several items, one or none.
fn list(keyword: &Json) -> &[Json] {
    match keyword {
        Json::Array(items) => items,
        Json::Null => &[],
        single => std::slice::from_ref(single),
    }
}

fn check_choice(value: &Json, schema: &Json) -> Result {
    let constants = schema.get("const").map_or(list(&schema["enum"]), std::slice::from_ref);
    let types = if constants.is_empty() { list(&schema["type"]) } else { &[] };
    let types = types.iter().filter_map(Json::as_str);
    let allows_anything = constants.is_empty() && schema["type"].is_null() && *schema != false;
    if allows_anything || constants.contains(value) || types.clone().any(|name| has_type(value, name)) {
        return Ok(());
    }
    let (types, constants) = (types.map(str::to_owned).collect(), constants.to_vec());
    Err(Mismatch::here(Problem::NotAmong { types, constants, found: Box::new(value.clone()) }))
}

fn has_type(value: &Json, name: &str) -> bool {
    match value {
        Json::Null => name == "null",
        Json::Bool(_) => name == "boolean",
        Json::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Json::String(_) => name == "string",
        Json::Array(_) => name == "array",
        Json::Object(_) => name == "object",
    }
}

fn check_range(number: f64, schema: &Json) -> Result {
    match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(minimum), _) if number < minimum => Err(Mismatch::here(Problem::Below(minimum))),
        (_, Some(maximum)) if number > maximum => Err(Mismatch::here(Problem::Above(maximum))),
        _ => Ok(()),
    }
}

fn conform_object(object: &mut Map<String, Json>, schema: &Json, env: &Environment) -> Result {
    let no_properties = Map::new();
    let properties = schema["properties"].as_object().unwrap_or(&no_properties);
    let additional = &schema["additionalProperties"];

    // Tags are checked first, since errors about the other keys of a wrong alternative would mislead.
    for (key, property) in properties.iter().filter(|(_, property)| property.get("const").is_some()) {
        if let Some(tag) = object.get(key) {
            check_choice(tag, property).map_err(|mismatch| mismatch.under(Step::Key(key.clone())))?;
        }
    }
    for (key, value) in object.iter_mut() {
        if !properties.contains_key(key) && *additional == false {
            let remedy = suggest(key, properties.keys().map(String::as_str));
            let is_typo = properties.keys().any(|known| is_typo(key, known));
            return Err(Mismatch::at_key(key, Problem::UnknownKey { remedy, is_typo }));
        }
        let property = properties.get(key).unwrap_or(additional);
        conform(value, property, env).map_err(|mismatch| mismatch.under(Step::Key(key.clone())))?;
    }
    for (key, property) in properties {
        // A null default stands for `None`. The key is left out, so that grants read it as `undefined` and omit it.
        if !object.contains_key(key) && !property["default"].is_null() {
            object.insert(key.clone(), default_of(property, env));
        }
    }
    match list(&schema["required"]).iter().filter_map(Json::as_str).find(|key| !object.contains_key(*key)) {
        Some(key) => Err(Mismatch::at_key(key, Problem::Missing)),
        None => Ok(()),
    }
}

/// Returns the default with its nested defaults filled in. A default that breaks its own schema is returned as it is,
/// since the user is not at fault.
fn default_of(schema: &Json, env: &Environment) -> Json {
    let mut filled = schema["default"].clone();
    if conform(&mut filled, schema, env).is_ok() { filled } else { schema["default"].clone() }
}

fn conform_to_any(value: &mut Json, alternatives: &[Json], env: &Environment) -> Result {
    let mut mismatches = Vec::new();
    for alternative in alternatives {
        // Each alternative gets a copy, so that one that fails leaves no defaults behind.
        let mut candidate = value.clone();
        match conform(&mut candidate, alternative, env) {
            Ok(()) => {
                *value = candidate;
                return Ok(());
            }
            Err(mismatch) => mismatches.push(mismatch),
        }
    }
    mismatches.into_iter().reduce(Mismatch::or).map_or(Ok(()), Err)
}
