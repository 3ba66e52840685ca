//! The small components in `tests/guests`, built from source when a test first asks for one.

use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// `name` is `folder/example`.
pub fn guest(name: &str) -> PathBuf {
    let (folder, example) = name.split_once('/').unwrap();
    guests(folder).remove(example).unwrap_or_else(|| panic!("there is no guest {name}"))
}

/// All of one folder's components, by name.
pub fn guests(folder: &str) -> BTreeMap<String, PathBuf> {
    static BUILT: Mutex<BTreeMap<String, BTreeMap<String, PathBuf>>> = Mutex::new(BTreeMap::new());
    let build = || {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/guests").join(folder);
        let built = dsh_pack::build(&source, None, "quick", Path::new(env!("DSH_GUESTS_TARGET_DIR"))).unwrap();
        built.into_iter().map(|built| (built.name, built.component)).collect()
    };
    BUILT.lock().unwrap_or_else(PoisonError::into_inner).entry(folder.into()).or_insert_with(build).clone()
}

/// A row that mounts a guest, with the example's name as its id unless `fields` has another.
pub fn row(name: &str, fields: Value) -> Value {
    let mut row = json!({"id": name.split('/').next_back(), "name": guest(name)});
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    row
}

/// The text of a patch that adds these rows.
pub fn insert(rows: &[Value]) -> String {
    format!("- insert: {}\n", json!(rows))
}
