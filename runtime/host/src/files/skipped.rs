//! What a walk or a search left out, so that an empty result can't pass for proof that nothing is there.

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const MAX_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    Ignored,
    Link,
    Unreadable,
    Binary,
    TooLarge,
}

#[derive(Default, Serialize)]
struct Group {
    count: u64,
    /// The first few, with folders and shallow paths first.
    paths: Vec<String>,
}

#[derive(Default)]
pub struct Skipped(Mutex<BTreeMap<Reason, Group>>);

impl Skipped {
    pub fn add(&self, reason: Reason, relative: &Path, is_folder: bool) {
        let mut groups = self.0.lock();
        let Group { count, paths } = groups.entry(reason).or_default();
        *count += 1;
        paths.push(format!("{}{}", relative.display(), if is_folder { "/" } else { "" }));
        let rank = |path: &str| (Path::new(path).iter().count(), !path.ends_with('/'));
        paths.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.cmp(b)));
        paths.truncate(MAX_NAMED);
    }

    pub fn to_json(&self) -> Value {
        json!(*self.0.lock())
    }
}
