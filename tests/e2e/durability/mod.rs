//! Stored sessions: opening them after whatever happened to them, and going on from them.

mod archive;
mod crashes;
mod damage;
mod foreign;
mod invariants;
mod later_formats;
mod portable;
mod projections;
mod revival;
mod watches;

use crate::support::*;
use std::path::PathBuf;

/// Starts the guest `session-script` in the runner's place.
fn start(user: &User, model: Model, scripts: Value) -> Running {
    let services = ["agent/agents", "agent/default-model", "agent/revival", "session/archive", "session/custody"];
    let call = [&services[..], &["session/log", "session/projections", "session/store"]].concat();
    let grants = json!({"app": true, "console": true, "call": call, "listen": ["session/projected"]});
    let limits = json!({"memoryMb": 1024, "messageMb": 256, "handles": 100_000, "callTimeoutMs": 0, "busyMs": 60_000});
    let guest_row =
        row("agent/session-script", json!({"config": {"scripts": scripts}, "grants": grants, "limits": limits}));
    user.start_task(
        &[&user.patch(&("- {id: headless-runner, disabled: true}\n".to_string() + &insert(&[guest_row])))],
        model,
    )
}

fn answers(run: &Run) -> Vec<Vec<Value>> {
    run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn stub_model() -> Model {
    Model::answering(|_, _| say("fine"))
}

/// The answers to one script, and the run.
#[track_caller]
fn run_script_with(user: &User, model: Model, script: Value) -> (Vec<Value>, Run) {
    let run = start(user, model, json!([script])).finish().ok();
    (answers(&run).remove(0), run)
}

#[track_caller]
fn run_script(user: &User, script: Value) -> Vec<Value> {
    run_script_with(user, stub_model(), script).0
}

/// Summarises an answer as the code of its error, the codes of its notices, or `ok`.
fn summary(answer: &Value) -> String {
    let notices: Vec<_> = answer["notices"].as_object().into_iter().flatten().map(|(code, _)| code.as_str()).collect();
    answer["code"].as_str().map_or_else(|| if notices.is_empty() { "ok".into() } else { notices.join("+") }, Into::into)
}

#[track_caller]
fn assert_summaries(answers: &[Value], expected: &str) {
    assert_eq!(answers.iter().map(summary).collect::<Vec<_>>().join(" "), expected, "{answers:#?}");
}

fn message(answer: &Value) -> &str {
    answer["message"].as_str().unwrap()
}

fn log_of(user: &User, id: &str) -> PathBuf {
    user.session_logs().into_iter().find(|log| log.parent().unwrap().ends_with(id)).unwrap()
}

fn data_of<'a>(lines: &'a [Value], event_type: &'a str) -> impl Iterator<Item = &'a Value> {
    lines.iter().filter(move |line| line["type"] == event_type).map(|line| &line["data"])
}

/// Every call that a reply asks for has one result, in order, and every turn has ended.
#[track_caller]
fn assert_closed(lines: &[Value]) {
    let blocks = data_of(lines, "assistant/message").flat_map(|reply| reply["message"]["content"].as_array().unwrap());
    let asked: Vec<_> = blocks.filter_map(|block| block.get("id")).collect();
    let answered: Vec<_> = data_of(lines, "tool/result").map(|result| &result["message"]["source"]["callId"]).collect();
    assert_eq!(asked, answered);
    assert_eq!(data_of(lines, "turn/start").count(), data_of(lines, "turn/end").count());
}
