//! Logs of deepseek-harness in its formats 1 to 4, and in its last form of version 0.

use crate::support::logs::{self, Log};
use crate::support::*;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Writes events in the shapes of one of the formats 2 to 4.
struct TheirLog {
    log: Log,
    version: u32,
    next: u64,
    turn: u32,
}

impl TheirLog {
    fn new(user: &User, version: u32) -> Self {
        let mut log = Log::new(user, "s");
        log.header["isSeeded"] = false.into();
        Self { log, version, next: 0, turn: 0 }
    }

    fn push(&mut self, event: Value) -> u64 {
        self.log.push(event);
        self.next += 1;
        self.next - 1
    }

    fn note(&mut self, event_type: &str, data: Value) -> u64 {
        self.push(json!({"type": event_type, "data": data}))
    }

    fn show(&mut self, event_type: &str, data: Value) -> u64 {
        self.push(json!({"type": event_type, "data": data, "surfaceOp": "append"}))
    }

    fn replace(&mut self, event_type: &str, data: Value, [start, end]: [u64; 2], sources: Value) -> u64 {
        let operation = match self.version {
            2 => json!({"op": "replace", "start": start, "end": end}),
            _ => json!({"op": "replace", "startSeq": start, "endSeq": end}),
        };
        self.push(json!({"type": event_type, "data": data, "surfaceOp": operation, "sourceEventSeqs": sources}))
    }

    fn message(&self, role: &str, source: Value, block: Value) -> Value {
        json!({"id": format!("m{}", self.next), "role": role, "source": source, "content": [block]})
    }

    fn in_step(&self, message: Value) -> Value {
        json!({"turn": self.turn, "step": 1, "message": message})
    }

    fn plugin(&self, name: &str, kind_in_4: &str) -> Value {
        if self.version == 4 { json!({"kind": kind_in_4}) } else { json!({"kind": "plugin", "plugin": name}) }
    }

    /// Starts a turn of one step, and returns the seq of its first message.
    fn start_turn(&mut self, prompt: &str) -> u64 {
        self.turn += 1;
        self.note("turn/start", json!({"turn": self.turn}));
        let first = self.note("step/start", json!({"turn": self.turn, "step": 1})) + 1;
        if self.version > 2 {
            let source = self.plugin("@deepseek-ai/dsh-system-prompt", "system-prompt");
            self.show("system/message", self.in_step(self.message("system", source, text("their system prompt"))));
        }
        self.show("user/message", self.message("user", json!({"kind": "user"}), text(prompt)));
        first
    }

    fn reply(&mut self, block: Value) -> u64 {
        let stream = [json!({"type": "chunk", "time": 1, "chunk": {"type": "block-end", "index": 0, "block": block}})];
        let source = json!({"kind": "model", "provider": "deepseek-official", "model": "deepseek-flash"});
        let mut data = self.in_step(self.message("assistant", source, block));
        data["stream"] = json!(stream);
        self.show("assistant/message", data)
    }

    fn result(&self, output: &str) -> Value {
        let source = json!({"kind": "tool", "callId": "c"});
        self.in_step(if self.version == 4 {
            json!({"id": "r", "role": "tool", "source": source, "toolCallId": "c", "content": [text(output)]})
        } else {
            let block = json!({"type": "tool-result", "toolCallId": "c", "content": [text(output)]});
            json!({"id": "r", "role": "user", "source": source, "content": [block]})
        })
    }

    fn end_turn(&mut self) {
        self.note("step/end", json!({"turn": self.turn, "step": 1}));
        self.note("turn/end", json!({"turn": self.turn, "reason": {"kind": "completed"}}));
    }

    fn turn(&mut self, prompt: &str, answer: &str) -> [u64; 2] {
        let ends = [self.start_turn(prompt), self.reply(text(answer))];
        self.end_turn();
        ends
    }

    fn store(&mut self, user: &User) -> PathBuf {
        store_as(user, &mut self.log, self.version)
    }
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

fn store_as(user: &User, log: &mut Log, version: u32) -> PathBuf {
    log.header["version"] = version.into();
    let written = log.store(user);
    let path = written.with_file_name(format!("session.v{version}.jsonl.zstd"));
    fs::rename(written, &path).unwrap();
    path
}

/// Checks that the session is sound and that `path` stays as it is, and returns the request of a resumed run.
#[track_caller]
fn resume(user: &User, path: &PathBuf) -> Request {
    let before = fs::read(path).unwrap();
    assert_has(&user.dsh(&["sessions", "verify", "s"], []).ok().out, &["0 faulty"]);
    let request = user.task(&["--resume", "s"], [say("ok")]).ok().last_request();
    assert!(fs::read(path).unwrap().starts_with(&before));
    request.assert_paired();
    request
}

#[test]
fn format_1_and_late_version_0_resume_with_ranges_of_sources_and_their_new_events() {
    for version in [0, 1] {
        let user = User::new();
        let mut log = Log::new(&user, "s");
        let config = json!({"provider": "deepseek-official", "model": "deepseek-flash"});
        log.start_turn("old question").push(json!({"type": "model/selection", "data": config}));
        log.push(json!({"type": "request/header", "data": {"header": {"config": config}, "reason": "series"}}));
        log.answer("an old answer");
        let spelled = log.batches[0].clone();
        log.batches[0] = spelled.replace("[5,6,7,8,9,10]", "[[5,10]]");
        assert_ne!(log.batches[0], spelled);
        let path = if version == 0 { log.store(&user) } else { store_as(&user, &mut log, version) };

        assert_eq!(resume(&user, &path).texts("assistant"), ["an old answer"]);
    }
}

#[test]
fn a_summary_and_a_pruned_result_replace_the_same_messages_as_there() {
    for version in 2..=4 {
        let user = User::new();
        let mut log = TheirLog::new(&user, version);
        let [first, answer] = log.turn("forgotten question", "forgotten answer");
        let second = log.start_turn("forgotten too");
        // The span leaves the leading system prompt alone, and has the second one in it.
        let mut shadowed = Vec::from_iter(answer - 1..=answer);
        shadowed.extend(second..log.next);
        assert_eq!(shadowed[0] > first, version > 2);
        let span = [shadowed[0], log.next - 1];
        log.note("compaction/start", json!({"compactionId": "k", "turn": 2}));
        let range = json!({"start": span[0], "end": span[1]});
        log.note("compaction/summary", json!({"compactionId": "k", "shadowedRange": range, "shadowedSeqs": shadowed}));
        let summary = log.message("user", log.plugin("compact", "compact-checkpoint"), text("the summary"));
        log.replace("user/message", summary, span, json!(shadowed));
        log.note("compaction/end", json!({"compactionId": "k", "turn": 2}));
        log.reply(json!({"type": "tool-call", "id": "c", "name": "bash", "arguments": "{}"}));
        log.note("tool/call", json!({"turn": 2, "step": 1, "callId": "c", "name": "bash", "arguments": "{}"}));
        let result = log.show("tool/result", log.result("forgotten output"));
        log.replace("tool/result", log.result("pruned HALF"), [result; 2], json!([result]));
        log.end_turn();
        // JavaScript cuts text between the halves of a surrogate pair.
        log.log.batches[0] = log.log.batches[0].replace("HALF", "\\ud83d");
        let path = log.store(&user);

        let request = resume(&user, &path);
        assert_eq!(request.texts("user")[0], "the summary");
        assert_eq!(request.texts("tool"), ["pruned \u{fffd}"]);
        ["forgotten", "their system prompt"].iter().for_each(|gone| assert_lacks(&request.json().to_string(), gone));
        let copy = logs::read(&path.with_file_name("session.jsonl.zstd"));
        let replacing = copy.iter().find(|event| event["surfaceOp"].is_object()).unwrap();
        assert_eq!(replacing["data"]["source"]["plugin"], "compact");
        let record = copy.iter().find(|event| event["type"] == "compaction/summary").unwrap();
        assert_eq!(record["data"]["shadowedSeqs"], replacing["sourceEventSeqs"]);
    }
}

#[test]
fn a_fork_keeps_the_length_of_its_seed_and_code_mode_its_preset() {
    let user = User::new();
    let mut log = TheirLog::new(&user, 4);
    log.turn("inherited question", "inherited answer");
    let seed_length = log.note("session/end-seed", json!({"inherited": true}));
    log.turn("own question", "own answer");
    let header = &mut log.log.header;
    (header["isSeeded"], header["parentSession"], header["agentPreset"]) = (true.into(), "p".into(), "ptc".into());
    let path = log.store(&user);

    let request = resume(&user, &path);
    assert_eq!(request.texts("assistant"), ["inherited answer", "own answer"]);
    assert_eq!(request.tools(), ["run_code"]);
    let copy = logs::read(&path.with_file_name("session.jsonl.zstd"));
    assert_eq!(copy[0]["seedLength"], seed_length);
    assert_eq!(copy.iter().filter(|event| event["type"] == "turn/end").count(), 3);
}

#[test]
fn turns_that_the_other_program_added_in_its_own_file_are_pointed_out() {
    let user = User::new();
    let mut log = TheirLog::new(&user, 4);
    log.turn("question 1", "answer 1");
    log.turn("question 2", "their later answer");
    let theirs = log.store(&user);
    let ours = Log::of_turns(&user, "s", 1).store(&user);
    let show = || user.dsh(&["sessions", "show", "s"], []).ok();
    let touch = |seconds| File::open(&theirs).unwrap().set_modified(seconds).unwrap();

    touch(SystemTime::UNIX_EPOCH);
    assert_eq!(show().err, "");
    touch(SystemTime::now() + Duration::from_secs(60));
    assert_has(&show().err, &["has gone on with s in session.v4.jsonl.zstd", ours.to_str().unwrap()]);
    user.dsh(&["sessions", "verify", "s"], []).ok();
    fs::remove_file(ours).unwrap();
    assert_has(&show().out, &["their later answer"]);
}

#[test]
fn a_damaged_log_is_named_and_not_copied() {
    let user = User::new();
    let mut log = TheirLog::new(&user, 3);
    log.turn("question", "answer");
    log.log.batches[0].insert_str(0, "[\n");
    let path = log.store(&user);
    assert_has(&user.task(&["--resume", "s"], []).exits(1).err, &[path.to_str().unwrap(), "not a JSON object"]);
    assert!(user.session_logs().is_empty());
}

#[test]
fn a_patch_to_a_row_of_any_of_its_profiles_only_warns() {
    let user = User::new();
    for (profile, row) in [("web", "ui-theme"), ("acp", "acp-app-startup"), ("sdk", "sdk-jsonrpc-server")] {
        let patch = user.patch(&format!("- {{id: {row}, disabled: true}}"));
        assert_has(&user.dsh(&["--profile", profile, &patch, "--dump-config"], []).ok().err, &[row, "leaves it out"]);
    }
}
