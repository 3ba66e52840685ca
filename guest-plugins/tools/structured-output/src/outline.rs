//! Reduces a schema to an outline, which uses only the few keywords that tools may use and all providers accept. Every
//! value that fits the schema also fits its outline.

use dsh_sdk::schema;
use serde_json::{Map, Value, json};

const KEPT: [&str; 5] = ["type", "description", "enum", "const", "required"];
const MAX_NODES: usize = 1024;
const MAX_DEPTH: usize = 12;

/// Returns the schema's outline, with as much left out as is needed to fit in `bytes`.
pub fn build(root: &Value, bytes: usize) -> Value {
    let budgets = std::iter::successors(Some(MAX_NODES), |nodes| (*nodes > 1).then(|| nodes / 2));
    let mut outlines = budgets.map(|nodes| Outliner { root, nodes, open: Vec::new() }.outline(root));
    outlines.find(|outline| outline.to_string().len() <= bytes).unwrap_or(json!({}))
}

struct Outliner<'a> {
    root: &'a Value,
    /// How many more nodes may be visited. The limit is needed because references can expand a schema without end.
    nodes: usize,
    open: Vec<&'a Value>,
}

impl<'a> Outliner<'a> {
    fn outline(&mut self, schema: &'a Value) -> Value {
        let is_cycle = self.open.iter().any(|outer| std::ptr::eq(*outer, schema));
        if self.nodes == 0 || is_cycle || self.open.len() == MAX_DEPTH {
            return json!({});
        }
        self.nodes -= 1;
        self.open.push(schema);
        let mut outline = self.unwrap_schema(schema).unwrap_or_else(|| self.own_keywords(schema));
        self.open.pop();
        if let Some(description) = schema["description"].as_str() {
            outline["description"] = description.into();
        }
        outline
    }

    /// If this schema only wraps one other schema, returns the outline of that one.
    fn unwrap_schema(&mut self, schema: &'a Value) -> Option<Value> {
        if let Some(reference) = schema["$ref"].as_str() {
            // Keywords beside `$ref` are left out, because older drafts ignore them.
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            return Some(target.map_or(json!({}), |target| self.outline(target)));
        }
        if schema.get("type").is_some() || schema.get("properties").is_some() {
            return None;
        }
        if let Some(first) = schema["allOf"].get(0).filter(|_| schema["allOf"].get(1).is_none()) {
            return Some(self.outline(first));
        }
        match schema.get("anyOf").or(schema.get("oneOf"))?.as_array()?.as_slice() {
            [null, other] | [other, null] if null["type"] == "null" => Some(or_null(self.outline(other))),
            _ => None,
        }
    }

    fn own_keywords(&mut self, schema: &'a Value) -> Value {
        let kept = KEPT.into_iter().filter_map(|key| Some((key.to_string(), schema.get(key)?.clone())));
        let mut outline: Map<_, _> = kept.filter(|(key, value)| schema::check(&json!({key: value})).is_ok()).collect();
        if let Some(fields) = schema["properties"].as_object() {
            let fields = fields.iter().map(|(name, field)| (name.clone(), self.outline(field)));
            outline.insert("properties".into(), Value::Object(fields.collect()));
        }
        // Each of these keywords covers only what its neighbour does not, so it is left out when the neighbour is
        // present.
        for (key, neighbour) in [("additionalProperties", "patternProperties"), ("items", "prefixItems")] {
            let rest = match schema.get(key).filter(|_| schema.get(neighbour).is_none()) {
                Some(rest @ Value::Object(_)) => self.outline(rest),
                Some(rest @ Value::Bool(_)) => rest.clone(),
                // Some providers refuse an array without `items`.
                _ if key == "items" && schema["type"] == "array" => json!({}),
                _ => continue,
            };
            outline.insert(key.into(), rest);
        }
        outline.into()
    }
}

fn or_null(mut outline: Value) -> Value {
    let Value::Object(fields) = &mut outline else { return outline };
    fields.shift_remove("const");
    for (key, absent) in [("type", json!("null")), ("enum", Value::Null)] {
        match fields.get_mut(key) {
            Some(Value::Array(allowed)) if !allowed.contains(&absent) => allowed.push(absent),
            Some(name @ Value::String(_)) if *name != absent => *name = json!([name.take(), absent]),
            _ => {}
        }
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_followed_and_bounds_left_out() {
        let schema = json!({
            "$defs": {"level": {"type": "string", "enum": ["low", "high"], "title": "Level"}},
            "type": "object",
            "required": ["n"],
            "properties": {
                "n": {"type": "integer", "minimum": 0},
                "level": {"anyOf": [{"$ref": "#/$defs/level"}, {"type": "null"}], "description": "d"},
                "next": {"$ref": "#"},
            },
        });
        let expected = json!({"type": "object", "required": ["n"], "properties": {
            "n": {"type": "integer"},
            "level": {"type": ["string", "null"], "enum": ["low", "high", null], "description": "d"},
            "next": {},
        }});
        assert_eq!(build(&schema, 1000), expected);
    }

    #[test]
    fn what_fits_a_schema_fits_its_outline() {
        for (schema, value) in [
            (json!({"patternProperties": {"^x": {}}, "additionalProperties": false}), json!({"x1": 1})),
            (json!({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}), json!(["a", 1])),
            (json!({"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}), json!(["a", 1])),
            (json!({"oneOf": [{"type": "integer", "maximum": 0}, {"type": "integer", "minimum": 1}]}), json!(1)),
            (json!({"anyOf": [{"type": "null"}, {"const": "a", "type": "string"}]}), json!(null)),
            (json!({"$ref": "#anchor", "type": "string"}), json!(1)),
        ] {
            let (outline, mut kept) = (build(&schema, 1000), value.clone());
            assert_eq!(schema::check(&outline).and(schema::conform(&outline, &mut kept)), Ok(()), "{schema}");
            assert_eq!(kept, value);
        }
    }

    #[test]
    fn references_that_multiply_stay_small() {
        let level = |n: usize| {
            let fields = (0..20).map(|field| (format!("f{field}"), json!({"$ref": format!("#/$defs/{}", n + 1)})));
            json!({"type": "object", "properties": Map::from_iter(fields)})
        };
        let schema = json!({"$ref": "#/$defs/0", "$defs": Map::from_iter((0..20).map(|n| (n.to_string(), level(n))))});
        let outline = build(&schema, 2000);
        assert!(outline.to_string().len() <= 2000 && outline["properties"].as_object().unwrap().len() == 20);
    }
}
