//! Converts a log of deepseek-harness, in its formats 1 to 4, into version 0. It is mounted only when such a log is
//! opened. Every event keeps its seq, so all references between events still hold. One that means nothing here stays as
//! an ignorable event.
//!
//! Format 1 has the events of version 0. Format 2 moved the chunks into the reply's `stream`, and the length of a seed
//! from the header to its end mark. Format 3 added `system/message`, and renamed the ends of a replacement and code mode.
//! Format 4 gave results the role `tool`, and each plugin a source kind.

mod data;
mod surface;

use dsh_sdk::prelude::*;
use dsh_sdk::session::importer_types::ImportedLog;
use dsh_sdk::session::{format, importer};
use serde_json::Value;
use surface::Surface;

struct Importer;
export!(Importer: importer);

impl Plugin for Importer {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl importer::Guest for Importer {
    async fn convert(_: &Context, lines: String) -> Result<ImportedLog> {
        let mut log = ImportedLog { lines: String::new(), seed_length: None, extra: None };
        let mut surface = Surface::default();
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let mut event = parse(line)?;
            // A line without a seq holds packed deltas, which have not changed.
            if let Some(seq) = event["seq"].as_u64() {
                if event["type"] == "session/end-seed" && event["data"]["inherited"] == true {
                    log.seed_length = Some(seq);
                }
                data::convert(&mut event);
                surface.place(seq, &mut event);
                if !event["type"].as_str().is_some_and(format::is_known_type) {
                    event["ignorable"] = true.into();
                }
            }
            log.lines += &(event.to_string() + "\n");
        }
        Ok(log)
    }
}

fn parse(line: &str) -> Result<Value> {
    let object = serde_json::from_str(&format::without_lone_surrogates(line)).ok().filter(Value::is_object);
    object.ok_or_else(|| Error::new("CORRUPT_LOG", "one of its lines is not a JSON object; restore the file"))
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}
