use super::KEYWORDS;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The whole schema, for the launcher to check a row's config against.
pub fn of_config<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12())
}

/// The schema that a model reads. An optional field is simply not required, the type's own comment is left out, and
/// an unknown field is refused, since dropping it would do something other than what the model meant.
pub fn of_parameters<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12());
    if let Value::Object(root) = &mut schema {
        root.shift_remove("description");
        root.entry("properties").or_insert(Map::new().into());
    }
    reduce(&mut schema, false);
    close(&mut schema);
    schema
}

fn close(schema: &mut Value) {
    // Alternatives may declare more fields.
    let Some(object) = schema.as_object_mut().filter(|object| !object.contains_key("oneOf")) else { return };
    object.get_mut("items").into_iter().for_each(close);
    if let Some(Value::Object(fields)) = object.get_mut("properties") {
        fields.values_mut().for_each(close);
        object.entry("additionalProperties").or_insert(false.into());
    }
}

pub fn of_output<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    reduce(&mut schema, true);
    schema
}

/// Keeps only what tools may use.
fn reduce(schema: &mut Value, keep_null: bool) {
    let Value::Object(object) = schema else { return };
    if let Some(cases) = object.shift_remove("anyOf") {
        object.insert("oneOf".into(), cases);
    }
    if !keep_null {
        drop_null(object);
    }
    object.retain(|key, _| key == "description" || KEYWORDS.contains(&key.as_str()));
    for (key, value) in object {
        match (key.as_str(), value) {
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| reduce(field, keep_null)),
            ("oneOf", Value::Array(cases)) => cases.iter_mut().for_each(|case| reduce(case, keep_null)),
            ("items" | "additionalProperties", inner) => reduce(inner, keep_null),
            _ => {}
        }
    }
}

fn drop_null(object: &mut Map<String, Value>) {
    if let Some(Value::Array(cases)) = object.get_mut("oneOf") {
        cases.retain(|case| case["type"] != "null");
        if let [Value::Object(only)] = cases.as_mut_slice() {
            let only = std::mem::take(only);
            object.shift_remove("oneOf");
            for (key, value) in only {
                object.entry(key).or_insert(value);
            }
        }
    }
    if let Some(Value::Array(values)) = object.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = object.get_mut("type") {
        types.retain(|name| name != "null");
        if types.len() == 1 {
            object["type"] = types.remove(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{check, conform};
    use serde::Serialize;
    use serde_json::json;

    #[derive(Serialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Colour {
        Red,
    }

    /// Not for the model.
    #[derive(Serialize, JsonSchema)]
    struct Paint {
        /// How many
        /// coats.
        coats: Option<u32>,
        colour: Option<Colour>,
        walls: Vec<String>,
    }

    #[test]
    fn parameters_use_the_subset_and_no_nulls() {
        let properties = json!({
            "coats": {"description": "How many coats.", "type": "integer"},
            "colour": {"type": "string", "enum": ["red"]},
            "walls": {"type": "array", "items": {"type": "string"}},
        });
        assert_eq!(
            of_parameters::<Paint>(),
            json!({"type": "object", "properties": properties, "required": ["walls"], "additionalProperties": false})
        );
    }

    #[test]
    fn an_output_fits_its_own_schema() {
        let schema = of_output::<Paint>();
        assert_eq!(check(&schema), Ok(()));
        let paint = Paint { coats: None, colour: Some(Colour::Red), walls: vec![] };
        assert_eq!(conform(&schema, &mut json!(paint)), Ok(()));
    }
}
