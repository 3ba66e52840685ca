//! Records that another thread reads before their rows start.

use super::record::Record;
use crate::Row;
use crate::cache::Cache;
use parking_lot::Mutex;
use std::collections::HashMap;

/// By name. An entry is empty until it has been read, and is gone once its row has started.
#[derive(Default)]
pub(crate) struct ReadAhead(Mutex<HashMap<String, Option<Record>>>);

pub(crate) fn record_name(row: &Row) -> String {
    format!("start-{}", blake3::hash(format!("{} {}", row.plugin.digest, row.id).as_bytes()))
}

impl ReadAhead {
    /// Call this before any row starts.
    pub fn expect(&self, names: impl Iterator<Item = String>) {
        self.0.lock().extend(names.map(|name| (name, None)));
    }

    /// A row that has started meanwhile may change its record, so nothing is kept for it.
    pub fn read(&self, cache: &Cache, name: &str) {
        let is_expected = self.0.lock().contains_key(name);
        let record = is_expected.then(|| cache.read(name)).flatten();
        if let Some(entry) = self.0.lock().get_mut(name) {
            *entry = record;
        }
    }

    pub(super) fn take(&self, cache: &Cache, name: &str) -> Option<Record> {
        let record = self.0.lock().remove(name).flatten();
        record.or_else(|| cache.read(name))
    }
}
