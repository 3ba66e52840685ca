//! Changes to a section's values.

use crate::{Object, invalid};
use dsh_sdk::Result;
use dsh_sdk::settings::Edit;
use serde_json::Value;

const MAX_PATH_KEYS: usize = 32;

/// Returns the map under `key`. Any other value there is replaced by an empty map.
pub fn map_at<'a>(map: &'a mut Object, key: &str) -> &'a mut Object {
    let value = map.entry(key).or_insert(Value::Null);
    if !value.is_object() {
        *value = Object::new().into();
    }
    value.as_object_mut().expect("it was just made one")
}

pub fn merge(map: &mut Object, patch: Object) {
    for (key, value) in patch {
        match value {
            Value::Object(patch) => merge(map_at(map, &key), patch),
            value => _ = map.insert(key, value),
        }
    }
}

pub fn apply(section: &mut Object, Edit { path, value }: Edit) -> Result<()> {
    let Some((key, parent_path)) = path.split_last().filter(|_| path.len() <= MAX_PATH_KEYS) else {
        return Err(invalid(format!("an edit's path needs 1 to {MAX_PATH_KEYS} keys")));
    };
    match value {
        Some(value) => {
            let value = serde_json::from_str(&value)?;
            parent_path.iter().fold(section, |map, key| map_at(map, key)).insert(key.clone(), value);
        }
        None => {
            let parent = parent_path.iter().try_fold(section, |map, key| map.get_mut(key)?.as_object_mut());
            parent.and_then(|map| map.shift_remove(key));
        }
    }
    Ok(())
}
