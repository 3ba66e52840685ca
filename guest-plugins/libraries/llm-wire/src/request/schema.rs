//! Fits a tool's schema to the providers, which refuse a whole request over one schema with a union at its root.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

/// A schema can refer to itself.
const MAX_BRANCHES: usize = 256;
const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Returns a plain object that has the properties of every branch, or `None` if the schema is one already. The tool
/// still checks a call against its own schema.
pub fn without_root_union(schema: &RawValue) -> Option<Box<RawValue>> {
    let whole: Value = schema.get().contains("Of\"").then(|| serde_json::from_str(schema.get()))?.ok()?;
    UNIONS.iter().find(|keyword| whole.get(keyword).is_some())?;
    let (mut properties, mut required, mut choices) = (serde_json::Map::new(), Vec::new(), Vec::new());
    let (mut branches, mut visited) = (vec![(&whole, true)], 0);
    while let Some(&(branch, always_holds)) = branches.get(visited).filter(|_| visited < MAX_BRANCHES) {
        visited += 1;
        let target = branch["$ref"].as_str().and_then(|pointer| whole.pointer(pointer.strip_prefix('#')?));
        branches.extend(target.map(|target| (target, always_holds)));
        for keyword in UNIONS {
            branches.extend(items(&branch[keyword]).map(|inner| (inner, always_holds && keyword == "allOf")));
        }
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            let known = properties.entry(name).or_insert(property.clone());
            if known != property {
                *known = json!({"anyOf": [known.take(), property]});
            }
        }
        let names = Vec::from_iter(items(&branch["required"]).filter_map(Value::as_str));
        if always_holds {
            required.extend(names);
        } else if !names.is_empty() {
            choices.push(names.join(" and "));
        }
    }
    required.sort_unstable();
    required.dedup();
    let mut plain = whole.clone();
    plain.as_object_mut()?.retain(|keyword, _| !UNIONS.contains(&keyword.as_str()));
    (plain["type"], plain["properties"], plain["required"]) = (json!("object"), properties.into(), json!(required));
    if !choices.is_empty() {
        let description = whole["description"].as_str().unwrap_or_default();
        plain["description"] = format!("{description} Give {}.", choices.join(", or ")).trim_start().into();
    }
    to_raw_value(&plain).ok()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(schema: Value) -> Option<Value> {
        without_root_union(&to_raw_value(&schema).unwrap()).map(|plain| serde_json::from_str(plain.get()).unwrap())
    }

    #[test]
    fn branches_are_merged_and_only_what_all_need_is_required() {
        let needs = |name: &str, kind: &str| json!({"properties": {name: {"const": kind}}, "required": [name]});
        let schema = json!({
            "allOf": [needs("a", "x"), {"$ref": "#"}],
            "oneOf": [needs("b", "x"), {"$ref": "#/$defs/c"}],
            "$defs": {"c": needs("c", "y")},
        });
        let plain = fitted(schema).unwrap();
        assert_eq!(plain["properties"], json!({"a": {"const": "x"}, "b": {"const": "x"}, "c": {"const": "y"}}));
        assert_eq!((&plain["required"], plain.get("oneOf"), plain.get("allOf")), (&json!(["a"]), None, None));
        assert!(plain["description"].as_str().unwrap().starts_with("Give b, or c"));
        assert_eq!(fitted(json!({"properties": {"a": {"anyOf": []}}})), None);
    }
}
