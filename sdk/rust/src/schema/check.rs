use super::{ANNOTATIONS, KEYWORDS};
use serde_json::{Map, Value};

const MAX_WORK: usize = 20_000_000;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

/// Refuses a schema that [`conform`] would not enforce in full.
pub fn check(schema: &Value) -> Result<(), String> {
    let object = match schema {
        Value::Object(object) => object,
        Value::Bool(_) => return Ok(()),
        _ => return Err(format!("{schema} is not a schema")),
    };
    object.iter().try_for_each(|(key, value)| match (key.as_str(), value) {
        ("properties", Value::Object(fields)) => fields.values().try_for_each(check),
        ("oneOf", Value::Array(cases)) => cases.iter().try_for_each(check),
        ("items" | "additionalProperties", inner) => check(inner),
        ("type", names) if type_names(names).all(|name| TYPES.iter().any(|known| name == known)) => Ok(()),
        ("required", Value::Array(names)) if names.iter().all(Value::is_string) => Ok(()),
        ("enum", Value::Array(_)) | ("const", _) => Ok(()),
        (key, _) if ANNOTATIONS.contains(&key) => Ok(()),
        (key, _) if KEYWORDS.contains(&key) => Err(format!("`{key}` can't be {value}")),
        (key, _) => Err(format!("`{key}` is not supported; use {}", KEYWORDS.join(", "))),
    })
}

/// Checks `value` against `schema`. Two common mistakes of models are corrected rather than refused: an optional field
/// that is `null` or blank but may not be is dropped, and `3.0` for an integer becomes `3`.
pub fn conform(schema: &Value, value: &mut Value) -> Result<(), String> {
    let mut budget = Budget(MAX_WORK);
    let visited = visit(schema, value, &mut budget);
    budget.spend(1).and(visited).map_err(|Mismatch { path, problem }| match path.trim_start_matches('.') {
        "" => format!("the value {problem}"),
        path => format!("`{path}` {problem}"),
    })
}

/// Bounds the work of a check, since schema and value may both be untrusted, and alternatives multiply the work.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, work: usize) -> Result<(), Mismatch> {
        self.0 = self.0.saturating_sub(work);
        if self.0 == 0 { Err(mismatch("takes too long to check; simplify the schema")) } else { Ok(()) }
    }
}

/// The work of copying, comparing or printing a value.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() / 64 + weight(field)).sum(),
        _ => 0,
    }
}

struct Mismatch {
    path: String,
    problem: String,
}

impl Mismatch {
    fn inside(self, step: String) -> Self {
        Self { path: step + &self.path, ..self }
    }
}

fn mismatch(problem: impl Into<String>) -> Mismatch {
    Mismatch { path: String::new(), problem: problem.into() }
}

fn type_names(names: &Value) -> impl Iterator<Item = &Value> {
    names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice).iter()
}

fn join_alternatives<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    values.map(|value| value.as_str().map_or(value.to_string(), String::from)).collect::<Vec<_>>().join(" or ")
}

fn has_type(name: &Value, value: &mut Value) -> bool {
    match (name.as_str(), &*value) {
        (Some("integer"), Value::Number(number)) if number.is_f64() => {
            let whole = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 2f64.powi(53));
            whole.map(|whole| *value = (whole as i64).into()).is_some()
        }
        (Some("integer" | "number"), Value::Number(_))
        | (Some("object"), Value::Object(_))
        | (Some("array"), Value::Array(_))
        | (Some("string"), Value::String(_))
        | (Some("boolean"), Value::Bool(_))
        | (Some("null"), Value::Null) => true,
        _ => false,
    }
}

/// The keywords of one schema. Going through its few keys once is quicker than hashing each keyword.
#[derive(Default)]
struct Keywords<'a> {
    types: Option<&'a Value>,
    choices: Option<&'a Value>,
    constant: Option<&'a Value>,
    required: Option<&'a Value>,
    one_of: Option<&'a Value>,
    items: Option<&'a Value>,
    properties: Option<&'a Value>,
    additional_properties: Option<&'a Value>,
}

impl<'a> Keywords<'a> {
    fn of(schema: &'a Map<String, Value>) -> Self {
        let mut found = Self::default();
        for (key, value) in schema {
            let slot = match key.as_str() {
                "type" => &mut found.types,
                "enum" => &mut found.choices,
                "const" => &mut found.constant,
                "required" => &mut found.required,
                "oneOf" => &mut found.one_of,
                "items" => &mut found.items,
                "properties" => &mut found.properties,
                "additionalProperties" => &mut found.additional_properties,
                _ => continue,
            };
            *slot = Some(value);
        }
        found
    }
}

fn visit(schema: &Value, value: &mut Value, budget: &mut Budget) -> Result<(), Mismatch> {
    let schema = match schema {
        Value::Object(schema) => budget.spend(1 + schema.len() / 16).map(|()| Keywords::of(schema))?,
        Value::Bool(false) => return Err(mismatch("is not allowed")),
        _ => return Ok(()),
    };
    budget.spend(
        [schema.types, schema.choices, schema.constant, schema.required].into_iter().flatten().map(weight).sum(),
    )?;
    if let Some(names) = schema.types.filter(|names| !type_names(names).any(|name| has_type(name, value))) {
        return Err(mismatch(format!("must be of type {}", join_alternatives(type_names(names)))));
    }
    let allowed = schema.choices.and_then(Value::as_array).map(Vec::as_slice);
    for values in allowed.into_iter().chain(schema.constant.map(std::slice::from_ref)) {
        if !values.contains(value) {
            return Err(mismatch(format!("must be {}", join_alternatives(values.iter()))));
        }
    }
    if let Some(Value::Array(cases)) = schema.one_of {
        budget.spend(weight(value).saturating_mul(cases.len()))?;
        let mut fits = cases.iter().filter_map(|case| {
            let mut copy = value.clone();
            visit(case, &mut copy, budget).ok().map(|()| copy)
        });
        let (Some(only), None) = (fits.next(), fits.next()) else {
            return Err(mismatch("must fit exactly one of its alternatives"));
        };
        *value = only;
    }
    match (value, schema.items) {
        (Value::Object(fields), _) => visit_fields(&schema, fields, budget),
        (Value::Array(items), Some(item_schema)) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
            visit(item_schema, item, budget).map_err(|mismatch| mismatch.inside(format!("[{index}]")))
        }),
        _ => Ok(()),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn visit_fields(schema: &Keywords, fields: &mut Map<String, Value>, budget: &mut Budget) -> Result<(), Mismatch> {
    let required = schema.required.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    if let Some(missing) = required.iter().filter_map(Value::as_str).find(|name| !fields.contains_key(*name)) {
        return Err(mismatch("is required").inside(format!(".{missing}")));
    }
    let mut outcome = Ok(());
    fields.retain(|name, field| {
        let declared = schema.properties.and_then(|properties| properties.get(name));
        match declared.or(schema.additional_properties).map(|field_schema| visit(field_schema, field, budget)) {
            Some(Err(_)) if is_blank(field) && !required.iter().any(|other| other == name) => return false,
            Some(Err(mismatch)) if outcome.is_ok() => outcome = Err(mismatch.inside(format!(".{name}"))),
            _ => {}
        }
        true
    });
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn schema() -> Value {
        json!({"type": "object", "required": ["path"], "additionalProperties": false, "properties": {
            "path": {"type": "string"},
            "limit": {"type": "integer"},
            "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
            "when": {"oneOf": [{"type": "string"}, {"const": 0}]},
        }})
    }

    #[test]
    fn mismatches_name_their_path() {
        for (mut value, expected) in [
            (json!("text"), "the value must be of type object"),
            (json!({}), "`path` is required"),
            (json!({"path": null}), "`path` must be of type string"),
            (json!({"path": "", "limit": 1.5}), "`limit` must be of type integer"),
            (json!({"path": "", "tags": ["a", "c"]}), "`tags[1]` must be a or b"),
            (json!({"path": "", "when": 1}), "`when` must fit exactly one of its alternatives"),
            (json!({"path": "", "pth": 1}), "`pth` is not allowed"),
        ] {
            assert_eq!(conform(&schema(), &mut value), Err(expected.into()));
        }
    }

    #[test]
    fn common_mistakes_of_models_are_corrected() {
        let mut value = json!({"path": "p", "limit": 3.0, "tags": null, "when": 0});
        assert_eq!(conform(&schema(), &mut value), Ok(()));
        assert_eq!(value.to_string(), r#"{"path":"p","limit":3,"when":0}"#);
    }

    #[test]
    fn a_schema_built_to_be_slow_is_cut_short() {
        let schema = json!({"oneOf": vec![json!({"type": "string"}); 3000]});
        assert!(conform(&schema, &mut json!(vec![0; 10_000])).unwrap_err().contains("takes too long"));
    }

    #[test]
    fn keywords_that_would_not_be_enforced_are_refused() {
        assert_eq!(check(&schema()), Ok(()));
        for bad in [json!({"properties": {"n": {"minimum": 1}}}), json!({"type": "text"}), json!({"items": 3})] {
            assert!(check(&bad).is_err(), "{bad}");
        }
    }
}
