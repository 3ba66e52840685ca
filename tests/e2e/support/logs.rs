//! Session logs written without `dsh`.

use super::User;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Log {
    pub header: Value,
    /// Each batch becomes one zstd frame.
    pub batches: Vec<String>,
    seq: u64,
    turn: u32,
    step: u32,
}

impl Log {
    pub fn new(user: &User, id: &str) -> Self {
        let header =
            json!({"type": "session", "version": 0, "id": id, "createdAt": 1, "cwd": user.ws, "delegationDepth": 0});
        Self { header, batches: vec![String::new()], seq: 0, turn: 0, step: 0 }
    }

    /// A log with this many turns, each a question and its answer.
    pub fn of_turns(user: &User, id: &str, turns: u32) -> Self {
        let mut log = Self::new(user, id);
        for turn in 1..=turns {
            log.start_turn(&format!("question {turn}")).answer(&format!("answer {turn}")).end_batch();
        }
        log
    }

    /// Appends an event, and fills in its seq and time where dsh writes them.
    pub fn push(&mut self, event: Value) -> &mut Self {
        let start = json!({"type": event["type"], "seq": self.seq, "time": 1000 + self.seq});
        self.line(joined(start, event), 1)
    }

    fn line(&mut self, line: Value, events: u64) -> &mut Self {
        *self.batches.last_mut().unwrap() += &format!("{line}\n");
        self.seq += events;
        self
    }

    fn in_step(&mut self, event_type: &str, data: Value, sources: Option<Vec<u64>>) -> &mut Self {
        let data = joined(json!({"turn": self.turn, "step": self.step}), data);
        self.push(match sources {
            Some(sources) => {
                json!({"type": event_type, "data": data, "sourceEventSeqs": sources, "surfaceOp": "append"})
            }
            None => json!({"type": event_type, "data": data}),
        })
    }

    pub fn end_batch(&mut self) -> &mut Self {
        self.batches.push(String::new());
        self
    }

    pub fn start_turn(&mut self, text: &str) -> &mut Self {
        (self.turn, self.step) = (self.turn + 1, 0);
        self.push(json!({"type": "turn/start", "data": {"turn": self.turn}}));
        let message = self.message("user", json!([{"type": "text", "text": text}]), json!({"kind": "user"}));
        self.push(json!({"type": "user/message", "data": message, "surfaceOp": "append"}))
    }

    fn message(&self, role: &str, content: Value, source: Value) -> Value {
        json!({"id": format!("message-{}", self.seq), "role": role, "content": content, "source": source})
    }

    /// Starts a step with a streamed reply of `text` and calls of `read` with these ids.
    pub fn reply(&mut self, text: &str, calls: &[&str]) -> &mut Self {
        self.step += 1;
        let first = self.in_step("step/start", json!({}), None).seq;
        let called = calls.iter().map(|id| json!({"type": "tool-call", "id": id, "name": "read", "arguments": "{}"}));
        let blocks: Vec<Value> = [json!({"type": "text", "text": text})].into_iter().chain(called).collect();
        for (index, block) in blocks.iter().enumerate() {
            self.chunk(json!({"type": "block-start", "index": index, "blockType": block["type"]}));
            if index == 0 {
                let texts: Vec<_> = text.split_inclusive(' ').collect();
                let dt = vec![1; texts.len() - 1];
                let data = json!({"turn": self.turn, "step": self.step, "index": 0, "dt": dt, "texts": texts});
                let row = json!({"type": "text-chunks", "seq0": self.seq, "time0": 1000 + self.seq, "data": data});
                self.line(row, texts.len() as u64);
            }
            self.chunk(json!({"type": "block-end", "index": index, "block": block}));
        }
        self.chunk(json!({"type": "finish", "reason": {"kind": if calls.is_empty() { "stop" } else { "tool-calls" }}}));
        let source = json!({"kind": "model", "provider": "deepseek-official", "model": "deepseek-v4-flash"});
        let message = self.message("assistant", blocks.into(), source);
        self.in_step("assistant/message", json!({"message": message}), Some((first..self.seq).collect()))
    }

    fn chunk(&mut self, chunk: Value) {
        self.in_step("assistant/chunk", json!({"chunk": chunk}), None);
    }

    pub fn call(&mut self, id: &str) -> &mut Self {
        self.in_step("tool/call", json!({"callId": id, "name": "read", "arguments": "{}"}), None)
    }

    /// Appends a tool result, which must directly follow its call.
    pub fn result(&mut self, id: &str, text: &str) -> &mut Self {
        let block = json!({"type": "tool-result", "toolCallId": id, "content": [{"type": "text", "text": text}]});
        let message = self.message("user", json!([block]), json!({"kind": "tool", "callId": id}));
        self.in_step("tool/result", json!({"message": message}), Some(vec![self.seq - 1]))
    }

    pub fn end_step(&mut self) -> &mut Self {
        self.in_step("step/end", json!({}), None)
    }

    /// Appends a last step and the end of the turn.
    pub fn answer(&mut self, text: &str) -> &mut Self {
        self.reply(text, &[]).end_step();
        self.push(json!({"type": "turn/end", "data": {"turn": self.turn, "reason": {"kind": "completed"}}}))
    }

    /// Replaces all messages so far with one.
    pub fn summarise(&mut self, text: &str) -> &mut Self {
        let lines = self.batches.iter().flat_map(|batch| batch.lines()).filter(|line| line.contains("surfaceOp"));
        let seqs = Vec::from_iter(lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["seq"].take()));
        let message = self.message("user", json!([{"type": "text", "text": text}]), json!({"kind": "user"}));
        let replace = json!({"op": "replace", "start": seqs.first(), "end": seqs.last()});
        self.push(json!({"type": "user/message", "data": message, "surfaceOp": replace, "sourceEventSeqs": seqs}))
    }

    /// The header, and then each batch.
    pub fn parts(&self, is_compressed: bool) -> Vec<Vec<u8>> {
        let header = format!("{}\n", self.header);
        let texts = [&header].into_iter().chain(self.batches.iter().filter(|batch| !batch.is_empty()));
        texts.map(|text| if is_compressed { frame(text) } else { text.clone().into() }).collect()
    }

    pub fn store(&self, user: &User) -> PathBuf {
        self.store_bytes(user, true, &self.parts(true).concat())
    }

    /// Writes `bytes` to the path where this log belongs.
    pub fn store_bytes(&self, user: &User, is_compressed: bool, bytes: &[u8]) -> PathBuf {
        let spell = |c: char| match c {
            '/' => "-".into(),
            'a'..='z' | 'A'..='Z' | '0'..='9' | '.' | '_' | '-' => c.to_string(),
            _ => format!("~{:04X}", u32::from(c)),
        };
        let project: String = self.header["cwd"].as_str().unwrap().chars().map(spell).collect();
        let folder = user.home.join(format!("sessions/-{project}--/{}", self.header["id"].as_str().unwrap()));
        user.file(folder.join(if is_compressed { "session.jsonl.zstd" } else { "session.jsonl" }), bytes)
    }
}

fn joined(mut first: Value, rest: Value) -> Value {
    first.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    first
}

pub fn frame(text: &str) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.include_checksum(true).and_then(|()| compressor.compress(text.as_bytes())).unwrap()
}

fn text(path: &Path) -> String {
    let mut bytes = fs::read(path).unwrap();
    if !path.ends_with("session.jsonl") {
        // A running dsh may be in the middle of a write.
        super::wait_for("the log to end in a whole frame", || {
            zstd::decode_all(&fs::read(path).unwrap()[..]).map(|whole| bytes = whole).is_ok()
        });
    }
    String::from_utf8(bytes).unwrap()
}

/// Every line of a log file as dsh reads it, its header first.
pub fn read(path: &Path) -> Vec<Value> {
    let whole = |line: &str| {
        let json = line.strip_prefix(r#"{"type":"#).filter(|rest| rest.starts_with('{')).unwrap_or(line);
        serde_json::Deserializer::from_str(json).into_iter().next().unwrap().unwrap()
    };
    text(path).lines().map(whole).collect()
}

/// Every line of a log file as a program reads it that keeps the last value of a repeated key.
pub fn read_reduced(path: &Path) -> Vec<Value> {
    text(path).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
