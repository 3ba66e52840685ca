//! Single fields of a WIT record's `extra`, which is a JSON object as text.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Anything but an object counts as having no fields.
fn fields(extra: &Option<String>) -> Map<String, Value> {
    match extra.as_deref().map(serde_json::from_str) {
        Some(Ok(Value::Object(fields))) => fields,
        _ => Map::new(),
    }
}

/// `Null` if there is no such field.
pub fn get(extra: &Option<String>, key: &str) -> Value {
    fields(extra).get_mut(key).map(Value::take).unwrap_or_default()
}

/// The field as a `T`, or `None` if it is missing or of another type.
pub fn get_as<T: DeserializeOwned>(extra: &Option<String>, key: &str) -> Option<T> {
    serde_json::from_value(fields(extra).get_mut(key)?.take()).ok()
}

/// Sets one field and keeps the others.
pub fn set(extra: &mut Option<String>, key: &str, value: impl Into<Value>) {
    let mut fields = fields(extra);
    fields.insert(key.into(), value.into());
    *extra = Some(Value::Object(fields).to_string());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_a_field_keeps_unknown_ones() {
        let mut extra = Some(r#"{"later":[1]}"#.into());
        set(&mut extra, "paged", true);
        assert_eq!(extra.as_deref(), Some(r#"{"later":[1],"paged":true}"#));
        assert_eq!((get(&extra, "paged"), get(&extra, "absent")), (true.into(), Value::Null));
    }
}
