//! Subagents. One scripted model plays every agent, and tells them apart by their task.

mod authority;
mod background;
mod one_shot;
mod restart;

use crate::support::*;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

const ROOT: &str = "root";

/// One request.
struct Cue<'a> {
    /// What follows `job: ` in the agent's latest task, or `ROOT`.
    who: String,
    /// How many replies it has given since.
    step: usize,
    request: &'a Request,
    seen: &'a Mutex<BTreeSet<(String, usize)>>,
}

impl Cue<'_> {
    /// Holds this reply back until another agent has come to a step.
    fn after(&self, who: &str, step: usize) -> &Self {
        wait_for(who, || self.seen.lock().unwrap().contains(&(who.into(), step)));
        self
    }

    fn has_heard(&self, text: &str) -> bool {
        self.request.texts("user").iter().any(|message| message.contains(text))
    }

    /// The id of the agent's nth background child.
    fn child(&self, nth: usize) -> String {
        let results = self.request.texts("tool");
        results.iter().filter_map(|result| result.strip_prefix("started subagent ")).nth(nth).unwrap().into()
    }

    /// Ends each turn with `waiting` until the agent has heard `text`.
    fn done_on(&self, text: &str, answer: &str) -> Reply {
        say(if self.has_heard(text) { answer } else { "waiting" })
    }
}

fn position(request: &Request) -> (String, usize) {
    let mut position = (ROOT.to_string(), 0);
    for message in request.messages() {
        match (message["role"].as_str().unwrap(), message["content"].as_str().unwrap_or_default()) {
            ("assistant", _) => position.1 += 1,
            ("user", "do the task") => position = (ROOT.into(), 0),
            ("user", text) if let Some(job) = text.strip_prefix("job: ") => position = (job.into(), 0),
            _ => {}
        }
    }
    position
}

fn cast(script: impl Fn(&str, usize, &Cue) -> Reply + Send + Sync + 'static) -> Model {
    let seen = Mutex::default();
    Model::answering(move |_, request| {
        request.assert_paired();
        let (who, step) = position(request);
        let cue = Cue { who, step, request, seen: &seen };
        seen.lock().unwrap().insert((cue.who.clone(), step));
        script(&cue.who, cue.step, &cue)
    })
}

fn play(user: &User, flags: &[&str], script: impl Fn(&str, usize, &Cue) -> Reply + Send + Sync + 'static) -> Run {
    user.start_task(flags, cast(script)).finish().ok()
}

#[track_caller]
fn last_of(run: &Run, who: &str) -> Request {
    run.model.requests().into_iter().rfind(|request| position(request).0 == who).expect("that agent never asked")
}

fn task(who: &str) -> Value {
    json!({"description": who, "prompt": format!("job: {who}")})
}

fn awaited(who: &str) -> Value {
    json!({"description": who, "prompt": format!("job: {who}"), "run_in_background": false})
}

fn follow_up(id: String, who: &str) -> Reply {
    call("send_message", json!({"subagent_id": id, "message": format!("job: {who}")}))
}

/// The start of a reply that never ends.
fn stall(text: &str) -> Reply {
    Reply::raw(delta(json!({"content": text}))).then(Then::Stall)
}

fn tool_config(user: &User, config: &str) -> String {
    user.patch(&format!("- id: tool-subagent\n  config: {{provider: spawn, backgroundMode: continuable, {config}}}\n"))
}

fn delegator(user: &User, more: &[Value]) -> String {
    let grants =
        json!({"call": ["subagent/subagents", "subagent/registry"], "listen": ["subagent/start", "subagent/end"]});
    user.patch(&insert(&[&[row("agent/delegator", json!({"grants": grants}))], more].concat()))
}

struct Log {
    path: PathBuf,
    header: Value,
    events: Vec<Value>,
}

impl Log {
    /// The log of the child with this label, or of the root.
    #[track_caller]
    fn of(user: &User, who: &str) -> Self {
        let is_wanted = |log: &Self| match log.data("subagent/descriptor").last() {
            Some(descriptor) => descriptor["label"] == who,
            None => who == ROOT,
        };
        user.session_logs().into_iter().map(Self::read).find(is_wanted).expect("there is no such log")
    }

    fn read(path: PathBuf) -> Self {
        let text = String::from_utf8(zstd::decode_all(&std::fs::read(&path).unwrap()[..]).unwrap()).unwrap();
        let mut events: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Self { path, header: events.remove(0), events }
    }

    fn id(&self) -> &str {
        self.header["id"].as_str().unwrap()
    }

    fn data(&self, event_type: &str) -> Vec<Value> {
        self.events.iter().filter(|event| event["type"] == event_type).map(|event| event["data"].clone()).collect()
    }

    fn endings(&self) -> Vec<Value> {
        self.data("turn/end").iter().map(|end| end["reason"]["kind"].clone()).collect()
    }
}
