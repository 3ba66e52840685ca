//! The loop keeps the answers that still hold, and misses no change for it.

use crate::compaction::with_usage;
use crate::files;
use crate::skills::skill;
use crate::support::*;

/// Enough reads in a row for every answer to be cached.
const WARM_UP: usize = 5;

fn read(user: &User, name: &str) -> Reply {
    user.file(name, "some text\n");
    files::read(name)
}

fn reads(user: &User, prefix: &str, count: usize) -> Vec<Reply> {
    Vec::from_iter((0..count).map(|number| read(user, &format!("{prefix}{number}"))))
}

fn commands(prefix: &str) -> Vec<Reply> {
    Vec::from_iter((0..WARM_UP).map(|number| bash(&format!("echo {prefix} {number}"))))
}

/// Calls the tool of `changing-prompt` with each action after a warm-up. Returns the request before the first action,
/// and the one after each.
fn act(caches: bool, actions: &[&str]) -> Vec<Request> {
    act_with(json!({"caches": caches}), actions)
}

fn act_with(config: Value, actions: &[&str]) -> Vec<Request> {
    let user = User::new();
    let fields = json!({"config": config, "grants": {"listen": ["agent/pre-step"]}});
    let patch = user.patch(&insert(&[row("agent/changing-prompt", fields)]));
    let actions = actions.iter().map(|action| call("act", json!({"action": action})));
    let run = user.task(&[&patch], reads(&user, "file", WARM_UP).into_iter().chain(actions).chain([say("ok")])).ok();
    run.model.requests().split_off(WARM_UP)
}

fn system_texts(requests: &[Request]) -> Vec<String> {
    Vec::from_iter(requests.iter().map(|request| request.texts("system").remove(0)))
}

fn changes(texts: &[String]) -> Vec<bool> {
    Vec::from_iter(texts.windows(2).map(|pair| pair[0] != pair[1]))
}

/// The calls into plugins from one tool call to the next, in the step that makes the fewest.
fn shortest_step(mut user: User, steps: Vec<Reply>) -> Vec<String> {
    user.checks_invariants = false;
    // Two kinds of call come with time and not with steps: those that write the log, and those that reread permissions.
    let config = json!({"root": user.home.join("sessions"), "writeBatchMaxDelayMs": 3_600_000});
    let patch = user.patch(&format!("- {}", json!({"id": "session-persistence-jsonl", "config": config})));
    let path = user.outside.join("trace.json");
    user.task(&[&patch, "--trace", path.to_str().unwrap()], steps.into_iter().chain([say("ok")])).ok();
    let events = read_trace(&path).into_iter().filter(|event| event["ph"] == "b");
    let mut calls = Vec::from_iter(events.map(|event| (event["ts"].as_u64(), event["name"].to_string())));
    calls.retain(|(_, name)| !name.contains("permissions.granted"));
    calls.sort();
    let steps = Vec::from_iter(calls.split(|(_, name)| name.contains("executor.execute")));
    let shortest = steps[1..steps.len() - 1].iter().min_by_key(|step| step.len()).unwrap();
    Vec::from_iter(shortest.iter().map(|(_, name)| name.clone()))
}

#[test]
fn a_read_step_makes_at_most_21_calls() {
    let user = User::new();
    let steps = reads(&user, "file", 20);
    let calls = shortest_step(user, steps);
    assert!(calls.len() < 21, "{calls:#?}");
}

#[test]
fn new_commands_in_a_row_are_not_put_to_the_listeners_of_each_step() {
    let user = User::with_repository();
    user.file(".dsh/skills/old/SKILL.md", skill("old", "", "body"));
    let calls = shortest_step(user, [commands("a"), commands("b")].concat());
    assert_has(&calls.join(" "), &["subprocess.spawn"]);
    assert_lacks(&calls.join(" "), "pre-step");
}

#[test]
fn the_next_request_has_what_a_command_did_to_the_skills() {
    let user = User::with_repository();
    for name in ["first", "second", "third"] {
        user.file(format!("drafts/{name}"), skill(name, "", "body"));
    }
    let changes = [
        "mkdir -p .dsh/skills/a .dsh/skills/b/c; cp drafts/first .dsh/skills/a/SKILL.md",
        "cat drafts/second >.dsh/skills/a/SKILL.md",
        "cp drafts/third .dsh/skills/b/c/skill.md",
        "mkdir -p .claude/commands; echo Check it. >.claude/commands/check.md; rm -r .dsh/skills/b",
        "rm -r .dsh",
    ];
    let rounds = changes.iter().enumerate().map(|(round, change)| [commands(&round.to_string()), vec![bash(change)]]);
    let requests = user.task(&[], rounds.flatten().flatten().chain([say("ok")])).ok().model.requests();
    let grown = requests.windows(2).map(|pair| pair[1].texts("user").len() > pair[0].texts("user").len());
    let expected = (1..requests.len()).map(|steps| steps % (WARM_UP + 1) == 0);
    assert_eq!(Vec::from_iter(grown), Vec::from_iter(expected));
}

#[test]
fn the_next_request_has_the_instructions_that_the_last_of_many_writes_made() {
    let user = User::with_repository();
    let writes = (0..WARM_UP).map(|number| files::write(format!("file{number}"), "text"));
    let script = writes.chain([files::write("AGENTS.md", "Mind the new rule."), say("ok")]);
    assert_has(&user.task(&[], script).ok().last_request().texts("user").concat(), &["new rule"]);
}

#[test]
fn a_part_is_computed_for_every_step_unless_it_allows_caching() {
    let actions = ["wait", "notify", "wait again"];
    assert_eq!(changes(&system_texts(&act(false, &actions))), [true, true, true]);
    assert_eq!(changes(&system_texts(&act(true, &actions))), [false, true, false]);
}

#[test]
fn the_next_request_has_what_a_call_registered_or_removed() {
    let requests = act(true, &["add part", "wait", "remove part", "add tool", "listen", "wait again"]);
    let has_part = Vec::from_iter(system_texts(&requests).iter().map(|text| text.contains("Added.")));
    assert_eq!(has_part, [false, true, true, false, false, false, false]);
    let with_tool = requests.iter().position(|request| request.tools().contains(&"added".into()));
    assert_eq!(with_tool, Some(4));
    let heard = requests[6].texts("user").into_iter().filter(|text| text.starts_with("Heard"));
    assert_eq!(Vec::from_iter(heard), [WARM_UP + 6, WARM_UP + 7].map(|step| format!("Heard {step}.")));
}

#[test]
fn a_listener_that_waits_for_its_plugins_first_call_hears_the_very_next_step() {
    let requests = act_with(json!({"caches": true, "waits": true}), &["wait"]);
    let heard = requests[1].texts("user").into_iter().filter(|text| text.starts_with("Heard"));
    assert_eq!(Vec::from_iter(heard), [format!("Heard {}.", WARM_UP + 2)]);
}

#[test]
fn a_read_in_another_folder_brings_its_instructions_at_once() {
    let user = User::with_repository();
    user.file("inner/AGENTS.md", "Mind the inner rule.");
    let script = [reads(&user, "file", WARM_UP), vec![read(&user, "inner/file"), say("ok")]].concat();
    let requests = user.task(&[], script).ok().model.requests();
    assert_eq!(requests.iter().position(|request| request.body.contains("inner rule")), Some(WARM_UP + 1));
}

#[test]
fn skipped_steps_count_for_the_reminder() {
    let user = User::new();
    let same = |name, count| Vec::from_iter((0..count).map(|_| read(&user, name)));
    let script = [
        reads(&user, "first", WARM_UP),
        same("a", 2),
        reads(&user, "second", WARM_UP),
        same("a", 2),
        reads(&user, "third", WARM_UP),
        same("b", 3),
        vec![say("ok")],
    ];
    let requests = user.task(&[], script.concat()).ok().model.requests();
    assert_eq!(requests.iter().position(|it| it.body.contains("repeated the same")), Some(requests.len() - 1));
}

#[test]
fn a_high_count_from_the_provider_compacts_before_the_next_step() {
    let user = User::new();
    let patch = user.patch("- {id: llm-deepseek, config: {defaultContextWindow: 40000, maxTokens: 1000}}");
    user.file("long", "a line of some words\n".repeat(1500));
    let last = with_usage(read(&user, "last"), 39_000);
    let start = vec![files::read("long")];
    let script = [start, reads(&user, "file", WARM_UP), vec![last, say("A summary."), say("ok")]].concat();
    user.task(&[&patch], script).ok();
    let types = Vec::from_iter(user.logged().iter().map(|event| event["type"].as_str().unwrap_or("").to_owned()));
    let compacted = types.iter().position(|kind| kind.starts_with("compaction/")).unwrap();
    assert_eq!(types[..compacted].iter().filter(|kind| *kind == "step/start").count(), WARM_UP + 2);
}
