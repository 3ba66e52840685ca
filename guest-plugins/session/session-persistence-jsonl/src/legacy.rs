//! Records in shapes that deepseek-harness has given version 0 of the format, and we don't. They are upgraded as they
//! are read, and stay as they are on disk. What is in no known shape is left for the store to refuse.

use dsh_sdk::session::format::{self, Line};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

type Object = Map<String, Value>;

/// Its last releases with version 0 write these without `ignorable`, though no history derives from them.
const IGNORABLE_TYPES: [&str; 3] =
    ["model/selection", "session-log-deepseek/delivery-accepted", "subagent/model-selection-policy"];

pub struct Upgrader {
    session: String,
    /// For each result that replaced another, the seq of the original, whose message id it shares.
    originals: BTreeMap<u64, u64>,
}

/// The fields by which a current message is known, found without building the rest.
#[derive(Deserialize)]
struct MessageFields {
    id: Option<IgnoredAny>,
    role: Option<IgnoredAny>,
    message: Option<IgnoredAny>,
}

impl Upgrader {
    pub fn new(session: &str) -> Self {
        Self { session: session.into(), originals: BTreeMap::new() }
    }

    /// The line in today's shape, if it has an old one. `text` is what `line` was parsed from.
    pub fn upgrade(&mut self, line: &Line, text: &str) -> Option<String> {
        let may_be_old = match line.event_type() {
            "assistant/message" | "tool/result" if starts_as_current(line.json()) => false,
            "user/message" | "assistant/message" | "tool/result" => {
                matches!(serde_json::from_str(line.json()), Ok(MessageFields { id: None, role: None, message: None }))
            }
            "request/header" => line.json().contains(r#""reason":"series""#),
            other if IGNORABLE_TYPES.contains(&other) => !line.is_supported(),
            other => matches!(other, "turn/start" | "turn/end" | "steering/message"),
        };
        let mut event: Value = may_be_old.then(|| serde_json::from_str(text).ok())??;
        let (seq, replaced) = (event["seq"].as_u64()?, event["surfaceOp"]["start"].as_u64());
        let data = event["data"].as_object_mut()?;
        match line.event_type() {
            "turn/start" => _ = data.shift_remove("trigger")?,
            "turn/end" => data["reason"] = turn_end_reason(data.get("reason")?)?,
            "assistant/message" => {
                let mut source = data.shift_remove("provenance")?;
                source.as_object_mut()?.insert("kind".into(), "model".into());
                let content = data.shift_remove("content")?;
                let message = json!({"id": self.id(seq), "role": "assistant", "content": content, "source": source});
                data.insert("message".into(), message);
            }
            "request/header" => *data.get_mut("reason").filter(|reason| *reason == "series")? = "change".into(),
            other if IGNORABLE_TYPES.contains(&other) => event["ignorable"] = true.into(),
            "tool/result" => self.tool_result(data, seq, replaced)?,
            _ => {
                self.user_message(data, seq)?;
                event["type"] = "user/message".into();
            }
        }
        Some(event.to_string())
    }

    fn id(&self, seq: u64) -> String {
        format!("legacy-message:{}:{seq}", self.session)
    }

    /// Steering messages named their turn, and for a while wrapped their message.
    fn user_message(&self, data: &mut Object, seq: u64) -> Option<()> {
        data.shift_remove("turn");
        if let Some(Value::Object(message)) = data.shift_remove("message") {
            *data = message;
            return Some(());
        }
        data.extend([("id".into(), self.id(seq).into()), ("role".into(), "user".into())]);
        data.get("content").and(data.get("source")).map(drop)
    }

    fn tool_result(&mut self, data: &mut Object, seq: u64, replaced: Option<u64>) -> Option<()> {
        let [call, content, is_error] = ["callId", "content", "isError"].map(|key| data.shift_remove(key));
        let original = replaced.map(|replaced| *self.originals.get(&replaced).unwrap_or(&replaced));
        self.originals.extend(original.map(|original| (seq, original)));
        let source = json!({"kind": "tool", "callId": call.as_ref()?});
        let block = json!({"type": "tool-result", "toolCallId": call, "content": content?, "isError": is_error?});
        let id = self.id(original.unwrap_or(seq));
        data.insert("message".into(), json!({"id": id, "role": "user", "content": [block], "source": source}));
        Some(())
    }
}

/// The line of the event `seq` with each `[first, last]` among its sources spelled out, if it has such a pair.
pub fn without_ranges(text: &str, seq: u64) -> Option<String> {
    let mut event: Value = serde_json::from_str(&format::without_lone_surrogates(text)).ok()?;
    let sources = event["sourceEventSeqs"].as_array().filter(|sources| sources.iter().any(Value::is_array))?;
    let mut seqs = Vec::new();
    for source in sources {
        let [first, last] = source.as_u64().map(|one| [one, one]).or_else(|| <[u64; 2]>::deserialize(source).ok())?;
        // Sources are distinct earlier events, which bounds what a damaged line can ask for.
        if first > last || last >= seq || seqs.len() as u64 >= seq {
            return None;
        }
        seqs.extend(first..=last);
    }
    event["sourceEventSeqs"] = seqs.into();
    Some(event.to_string())
}

/// Saves a second parse of most messages: in current data, only `turn` and `step` precede `message`.
fn starts_as_current(data: &str) -> bool {
    let mut rest = data.strip_prefix('{').unwrap_or_default();
    for number in [r#""turn":"#, r#""step":"#] {
        let Some(value) = rest.strip_prefix(number) else { return false };
        rest = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    }
    rest.starts_with(r#""message":"#)
}

fn turn_end_reason(old: &Value) -> Option<Value> {
    let aborted = |cause: &str| json!({"kind": "aborted", "reason": {"kind": cause}});
    Some(match old["kind"].as_str()? {
        "aborted" if old.get("reason").is_none() => aborted("legacy"),
        "disposed" => aborted("disposed"),
        "error" if old.get("error").is_none() => {
            let flat =
                || Some(json!({"message": old.get("message")?, "code": old["code"].as_str().unwrap_or("UNKNOWN")}));
            json!({"kind": "error", "error": old.get("failure").cloned().or_else(flat)?})
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upgraded(upgrader: &mut Upgrader, event: Value) -> Option<Value> {
        let text = event.to_string();
        let upgraded = upgrader.upgrade(&Line::parse(&text).unwrap(), &text)?;
        format::decode(&upgraded).unwrap();
        assert_eq!(upgrader.upgrade(&Line::parse(&upgraded).unwrap(), &upgraded), None, "it is still old");
        serde_json::from_str(&upgraded).ok()
    }

    #[test]
    fn each_old_shape_becomes_a_current_one() {
        let (user, id) = (json!({"kind": "user"}), "legacy-message:s:7");
        let message = json!({"content": [], "source": user, "id": id, "role": "user"});
        let end = |reason: Value| json!({"turn": 1, "reason": reason});
        let failed = |code: &str| end(json!({"kind": "error", "error": {"message": "m", "code": code}}));
        let model = json!({"provider": "p", "model": "m", "kind": "model"});
        for (event_type, old, current) in [
            ("turn/start", json!({"turn": 1, "trigger": {"kind": "message"}}), json!({"turn": 1})),
            ("user/message", json!({"content": [], "source": user}), message.clone()),
            ("steering/message", json!({"turn": 1, "content": [], "source": user}), message.clone()),
            ("steering/message", json!({"turn": 1, "message": message}), message.clone()),
            (
                "assistant/message",
                json!({"turn": 1, "step": 1, "content": [], "provenance": {"provider": "p", "model": "m"}}),
                json!({"turn": 1, "step": 1, "message": {"id": id, "role": "assistant", "content": [], "source": model}}),
            ),
            (
                "turn/end",
                end(json!({"kind": "aborted"})),
                end(json!({"kind": "aborted", "reason": {"kind": "legacy"}})),
            ),
            (
                "turn/end",
                end(json!({"kind": "disposed"})),
                end(json!({"kind": "aborted", "reason": {"kind": "disposed"}})),
            ),
            ("turn/end", end(json!({"kind": "error", "step": 1, "message": "m"})), failed("UNKNOWN")),
            (
                "turn/end",
                end(json!({"kind": "error", "step": 1, "failure": {"message": "m", "code": "C"}})),
                failed("C"),
            ),
        ] {
            let event = json!({"type": event_type, "seq": 7, "time": 1, "data": old});
            assert_eq!(upgraded(&mut Upgrader::new("s"), event).unwrap()["data"], current);
        }
    }

    #[test]
    fn ranges_of_sources_are_spelled_out_if_they_lie_before_the_event() {
        let spelled = |sources: Value| without_ranges(&json!({"sourceEventSeqs": sources}).to_string(), 9);
        assert_eq!(spelled(json!([1, [3, 5], 8])).unwrap(), r#"{"sourceEventSeqs":[1,3,4,5,8]}"#);
        for sources in [json!([1]), json!([[5, 3]]), json!([[0, 9]]), json!([[1]]), json!([[0, 8], [0, 8]])] {
            assert_eq!(spelled(sources), None);
        }
    }

    #[test]
    fn a_replacing_result_keeps_the_id_of_the_original() {
        let mut upgrader = Upgrader::new("s");
        for seq in 3..6 {
            let data = json!({"turn": 1, "step": 1, "callId": "c", "content": [], "isError": false});
            let op =
                if seq == 3 { json!("append") } else { json!({"op": "replace", "start": seq - 1, "end": seq - 1}) };
            let event = json!({"type": "tool/result", "seq": seq, "time": 1, "data": data, "surfaceOp": op});
            assert_eq!(upgraded(&mut upgrader, event).unwrap()["data"]["message"]["id"], "legacy-message:s:3");
        }
    }
}
