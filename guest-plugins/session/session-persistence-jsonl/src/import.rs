//! Turns a log of deepseek-harness, in its formats 1 to 4, into ours. Every event keeps its seq, so all references
//! between events still hold. One that means nothing here stays as an ignorable event.
//!
//! Format 2 moved the chunks into the reply's `stream`. Format 3 added `system/message`, and renamed the ends of a
//! replacement and the events of code mode. Format 4 gave results the role `tool`, and each plugin a source kind.

use dsh_sdk::session::format::Line;
use dsh_sdk::{Error, Result};
use serde_json::{Value, json};

pub fn header(line: &str) -> Result<String> {
    let mut header = parse(line.trim_start_matches('\u{feff}'))?;
    header["version"] = 0.into();
    remove(&mut header, "isSeeded");
    Ok(header.to_string() + "\n")
}

pub fn log(text: &str) -> Result<String> {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let (mut log, mut surface) = (header(lines.next().unwrap_or_default())?, Surface::default());
    for line in lines {
        let mut event = parse(line)?;
        // A line without a seq holds packed chunks, which have not changed.
        if let Some(seq) = event["seq"].as_u64() {
            convert_data(&mut event);
            surface.place(seq, &mut event);
        }
        if !Line::parse(&event.to_string())?.is_supported() {
            event["ignorable"] = true.into();
        }
        log += &(event.to_string() + "\n");
    }
    Ok(log)
}

fn parse(line: &str) -> Result<Value> {
    let object = serde_json::from_str(line).ok().filter(Value::is_object);
    object.ok_or_else(|| Error::new("CORRUPT_LOG", "one of its lines is not a JSON object; restore the file"))
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}

fn keep(object: &mut Value, keys: &[&str]) {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| keys.contains(&key.as_str())));
}

fn convert_data(event: &mut Value) {
    let kind = event["type"].as_str().unwrap_or_default().replace("tool/ptc-", "tool/code-");
    event["type"] = kind.as_str().into();
    let Some(data) = event.get_mut("data").filter(|data| data.is_object()) else { return };
    match kind.as_str() {
        "assistant/message" => keep(data, &["turn", "step", "message", "usage", "interrupted"]),
        "request/context" => keep(data, &["provider", "model", "contextWindow"]),
        "request/header" => {
            keep(data, &["header", "reason"]);
            keep(&mut data["header"], &["config", "adapterDefaults", "system", "tools"]);
            if !["initial", "resume"].iter().any(|reason| data["reason"] == *reason) {
                data["reason"] = "change".into();
            }
        }
        "session/end-seed" => keep(data, &[]),
        "tool/result" if data["message"]["role"] == "tool" => {
            let message = &mut data["message"];
            let [id, content, is_error] = ["toolCallId", "content", "isError"].map(|key| remove(message, key));
            message["content"] =
                json!([{"type": "tool-result", "toolCallId": id, "content": content, "isError": is_error == true}]);
            message["role"] = "user".into();
        }
        "user/message" if data["source"]["kind"] == "runtime-context" => {
            (data["source"]["kind"], data["source"]["plugin"]) =
                ("plugin".into(), "@deepseek-ai/dsh-system-prompt".into());
        }
        _ => {}
    }
}

/// The seqs of the events that the other program's model sees, each with whether ours sees it too.
#[derive(Default)]
struct Surface(Vec<(u64, bool)>);

impl Surface {
    /// Its system prompts are not sent here, so a replacement must name only the messages between them.
    fn place(&mut self, seq: u64, event: &mut Value) {
        let is_ours = ["user/message", "assistant/message", "tool/result"].iter().any(|kind| event["type"] == *kind);
        let Some(operation) = event.get("surfaceOp") else { return };
        let position = |keys: [&str; 2]| {
            let wanted = keys.into_iter().find_map(|key| operation[key].as_u64())?;
            self.0.iter().position(|(seq, _)| *seq == wanted)
        };
        let span = position(["startSeq", "start"]).zip(position(["endSeq", "end"])).filter(|(start, end)| start <= end);
        match span {
            None => self.0.push((seq, is_ours)),
            Some((start, end)) => {
                let replaced = self.0.splice(start..=end, [(seq, is_ours)]);
                let replaced = Vec::from_iter(replaced.filter_map(|(seq, is_ours)| is_ours.then_some(seq)));
                event["surfaceOp"] = match replaced.first().zip(replaced.last()) {
                    Some((start, end)) => json!({"op": "replace", "start": start, "end": end}),
                    None => "append".into(),
                };
                event["sourceEventSeqs"] = replaced.into();
            }
        }
        if !is_ours {
            remove(event, "surfaceOp");
        }
        if !is_ours || event["sourceEventSeqs"] == json!([]) {
            remove(event, "sourceEventSeqs");
        }
    }
}
