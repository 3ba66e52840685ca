//! Edits of JSON objects. Each leaves a value of another shape alone.

use serde_json::Value;

/// Removes every field but those named in `names`, which spaces separate.
pub fn keep(object: &mut Value, names: &str) {
    if let Value::Object(fields) = object {
        fields.retain(|key, _| names.split_ascii_whitespace().any(|name| name == key));
    }
}

pub fn remove(object: &mut Value, name: &str) {
    if let Value::Object(fields) = object {
        fields.shift_remove(name);
    }
}

/// Edits the field `name` if there is one, or each of its items if it is a list.
pub fn edit(object: &mut Value, name: &str, mut change: impl FnMut(&mut Value)) {
    match object.get_mut(name) {
        Some(Value::Array(items)) => items.iter_mut().for_each(change),
        Some(value) => change(value),
        None => {}
    }
}

/// Gives a value to a text that must not be empty.
pub fn fill(object: &mut Value, name: &str) {
    if object[name] == "" {
        object[name] = "unknown".into();
    }
}

pub fn lookup(table: &[(&str, &'static str)], key: &Value) -> Option<&'static str> {
    table.iter().find(|(name, _)| key == name).map(|(_, names)| *names)
}
