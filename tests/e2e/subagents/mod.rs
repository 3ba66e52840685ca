//! Subagents. One scripted model answers for every agent, and tells them apart by their task.

mod background;
mod one_shot;
mod permissions;
mod restart;

use crate::support::*;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

const ROOT: &str = "root";

/// One request to the model, with the agent that sent it.
struct AgentRequest<'a> {
    /// The agent's name: the text after `job: ` in its latest task, or `ROOT`.
    who: String,
    /// How many replies the agent has had since that task.
    step: usize,
    request: &'a Request,
    seen: &'a Mutex<BTreeSet<(String, usize)>>,
}

impl AgentRequest<'_> {
    /// Delays this reply until the agent `who` has reached `step`.
    fn after(&self, who: &str, step: usize) -> &Self {
        wait_for(who, || self.seen.lock().unwrap().contains(&(who.into(), step)));
        self
    }

    fn has_received(&self, text: &str) -> bool {
        self.request.texts("user").iter().any(|message| message.contains(text))
    }

    /// The id of the agent's nth background child.
    fn child(&self, nth: usize) -> String {
        let results = self.request.texts("tool");
        results.iter().filter_map(|result| result.strip_prefix("started subagent ")).nth(nth).unwrap().into()
    }

    /// Answers `waiting` until the agent has received a message with `text`, and `answer` from then on.
    fn answer_once_received(&self, text: &str, answer: &str) -> Reply {
        say(if self.has_received(text) { answer } else { "waiting" })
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

fn scripted_model(script: impl Fn(&str, usize, &AgentRequest) -> Reply + Send + Sync + 'static) -> Model {
    let seen = Mutex::default();
    Model::answering(move |_, request| {
        request.assert_paired();
        let (who, step) = position(request);
        let current = AgentRequest { who, step, request, seen: &seen };
        seen.lock().unwrap().insert((current.who.clone(), step));
        script(&current.who, current.step, &current)
    })
}

fn run_script(
    user: &User,
    flags: &[&str],
    script: impl Fn(&str, usize, &AgentRequest) -> Reply + Send + Sync + 'static,
) -> Run {
    user.start_task(flags, scripted_model(script)).finish().ok()
}

#[track_caller]
fn last_request_of(run: &Run, who: &str) -> Request {
    run.model.requests().into_iter().rfind(|request| position(request).0 == who).expect("that agent never asked")
}

fn task(who: &str) -> Value {
    json!({"description": who, "prompt": format!("job: {who}")})
}

fn foreground_task(who: &str) -> Value {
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

fn delegator_patch(user: &User, more: &[Value]) -> String {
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
        let mut events = logs::read(&path);
        Self { path, header: events.remove(0), events }
    }

    fn id(&self) -> &str {
        self.header["id"].as_str().unwrap()
    }

    fn data(&self, event_type: &str) -> Vec<Value> {
        self.events.iter().filter(|event| event["type"] == event_type).map(|event| event["data"].clone()).collect()
    }

    fn turn_end_reasons(&self) -> Vec<Value> {
        self.data("turn/end").iter().map(|end| end["reason"]["kind"].clone()).collect()
    }
}
