//! `--trace`: every call into a plugin, in the JSON that Perfetto reads. Each row is a process there.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use std::fs::File;
use std::io::Write;

pub struct Trace(Mutex<Writer>);

struct Writer {
    file: File,
    rows: Vec<Value>,
    calls: u64,
}

impl Trace {
    /// The format needs no closing bracket, so the trace of a run that was killed opens too.
    pub fn new(mut file: File) -> std::io::Result<Self> {
        file.set_len(0)?;
        file.write_all(b"[\n")?;
        Ok(Self(Mutex::new(Writer { file, rows: Vec::new(), calls: 0 })))
    }

    /// Records a call that ends at `now`, which is in microseconds like the call's duration.
    pub fn add(&self, call: &Map<String, Value>, now: u64) {
        let (writer, row, mut lines) = (&mut *self.0.lock(), &call["row"], String::new());
        let known = writer.rows.iter().position(|other| other == row);
        let pid = 1 + known.unwrap_or(writer.rows.len());
        if known.is_none() {
            writer.rows.push(row.clone());
            lines += &format!("{},\n", json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": row}}));
        }
        writer.calls += 1;
        // Calls into one plugin overlap without nesting, and the format allows that only for asynchronous spans.
        let began = now.saturating_sub(call["microseconds"].as_u64().unwrap_or(0));
        for (phase, time) in [("b", began), ("e", now)] {
            let id = json!({"local": format!("{:#x}", writer.calls)});
            let span = json!({"ph": phase, "cat": "call", "name": call["function"], "id2": id, "pid": pid, "ts": time});
            lines += &format!("{span},\n");
        }
        _ = writer.file.write_all(lines.as_bytes());
    }
}
