//! The audit log. Each row has a share of it, so that none can fill the disk or crowd out another.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::time::SystemTime;

/// After this much, only lines that the row has not had since are written.
const BYTES_WITH_REPEATS: usize = 16 << 20;
const MAX_BYTES: usize = 20 << 20;

pub struct Audit<W>(Mutex<(W, HashMap<String, Share>)>);

#[derive(Default)]
struct Share {
    bytes: usize,
    seen: HashSet<String>,
}

impl<W: Write> Audit<W> {
    pub fn new(file: W) -> Self {
        Self(Mutex::new((file, HashMap::new())))
    }

    pub fn add(&self, fields: Map<String, Value>) {
        let (file, shares) = &mut *self.0.lock();
        // A child counts against its parent, which could otherwise get a new share with each name.
        let row = fields.get("row").and_then(Value::as_str).unwrap_or_default().split('/').next().unwrap_or_default();
        let share = shares.entry(row.into()).or_default();
        let before = share.bytes;
        if before >= MAX_BYTES || before >= BYTES_WITH_REPEATS && !share.seen.insert(json!(fields).to_string()) {
            return;
        }
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let line = Value::from_iter([("time".into(), time.into())].into_iter().chain(fields.clone()));
        let mut text = format!("{line}\n");
        share.bytes += text.len();
        for (limit, subject) in [(BYTES_WITH_REPEATS, "repeats are left out"), (MAX_BYTES, "the rest is left out")] {
            if before < limit && share.bytes >= limit {
                let note =
                    json!({"time": time, "row": row, "capability": "audit", "subject": subject, "allowed": false});
                text += &format!("{note}\n");
            }
        }
        _ = file.write_all(text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_bounded_and_hides_nothing_of_another_row() {
        let (audit, long) = (Audit::new(Vec::new()), "x".repeat(1 << 20));
        let add =
            |row: &str, subject: &str| audit.add(json!({"row": row, "subject": subject}).as_object().unwrap().clone());
        (0..30).for_each(|_| add("a", &long));
        add("a", "new");
        (0..30).for_each(|child| add(&format!("a/{child}"), &long));
        add("a", "lost");
        add("b", "kept");
        let text = String::from_utf8(audit.0.into_inner().0).unwrap();
        let found =
            ["repeats are left", "new", "the rest is left", "lost", "kept"].map(|part| text.matches(part).count());
        assert_eq!((found, text.len() >> 20), ([1, 1, 1, 0, 1], 20));
    }
}
