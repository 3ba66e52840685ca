//! Records that another thread reads before their rows start.

use super::record::Record;
use crate::Row;
use crate::cache::Cache;
use parking_lot::Mutex;
use std::collections::HashMap;

/// By name. An entry is empty until it has been read, and is gone once its row has started.
#[derive(Default)]
pub(crate) struct ReadAhead(Mutex<HashMap<String, Option<Record>>>);

pub(super) fn name_of(row: &Row) -> String {
    format!("start-{}", blake3::hash(format!("{} {}", row.plugin.digest, row.id).as_bytes()))
}

impl ReadAhead {
    /// Returns the names to pass to `read`.
    pub fn expect<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
        let names = Vec::from_iter(rows.map(name_of));
        self.0.lock().extend(names.iter().map(|name| (name.clone(), None)));
        names
    }

    /// A row that has started meanwhile may change its record, so nothing is kept for it.
    pub fn read(&self, cache: &Cache, name: &str) {
        let record = cache.read(name);
        if let Some(entry) = self.0.lock().get_mut(name) {
            *entry = record;
        }
    }

    pub(super) fn take(&self, cache: &Cache, name: &str) -> Option<Record> {
        let record = self.0.lock().remove(name).flatten();
        record.or_else(|| cache.read(name))
    }
}
