//! Many runs at once, slow and full outputs, and limits that run out.

use crate::files::{edit, read};
use crate::support::*;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Barrier};

const JSON_TASK: [&str; 5] = ["run", "--profile", "headless", "--json", "go"];

#[test]
fn runs_that_share_a_file_lose_no_edit() {
    const RUNS: usize = 4;
    let user = User::new();
    let (file, barrier) = (user.file("shared", "END\n"), Arc::new(Barrier::new(RUNS)));
    let start = |writer: usize| {
        let barrier = barrier.clone();
        let script = move |count: usize, _: &Request| match (barrier.wait(), count) {
            (_, 60) => say("ok"),
            _ if count.is_multiple_of(2) => read("shared"),
            _ => edit("shared", "END", &format!("{writer}-{count}\nEND")),
        };
        user.start_task(&[], Model::answering(script))
    };
    let results =
        Vec::from_iter(Vec::from_iter((0..RUNS).map(start)).into_iter().flat_map(|run| run.finish().ok().results()));
    let made = results.iter().filter(|result| result.starts_with("Edited")).count();
    assert!(made >= 30);
    assert_eq!(fs::read_to_string(file).unwrap().lines().count(), made + 1);
}

#[test]
fn dsh_raises_its_limit_on_open_files_and_commands_keep_the_users() {
    let user = User::new();
    let model = Model::new([bash("ulimit -Sn"), Reply::raw("").then(Then::Stall)]);
    let mut command = user.command(&model, &JSON_TASK);
    let low = Rlimit { current: Some(200), ..getrlimit(Resource::Nofile) };
    // SAFETY: between fork and exec, the closure only makes one system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, low)?)) };
    let running = Running::new(&mut command, model);
    running.wait_for_requests(2);
    assert_eq!(running.model.last().texts("tool"), ["200\n"]);
    let limits = fs::read_to_string(format!("/proc/{}/limits", running.child.id())).unwrap();
    let soft = limits.lines().find_map(|line| line.strip_prefix("Max open files")?.split_whitespace().next());
    assert!(soft.unwrap().parse::<u64>().unwrap() > 200, "{limits}");
}

#[test]
fn commands_that_start_together_need_no_high_limit_on_open_files() {
    const CHILDREN: usize = 40;
    let (user, barrier) = (User::new(), std::sync::Barrier::new(CHILDREN));
    let model = Model::answering(move |count, request| match request.texts("tool").pop() {
        None if count == 0 => calls(&vec![("subagent", json!({"description": "d", "prompt": "help"})); CHILDREN]),
        None => {
            barrier.wait();
            bash("echo ran")
        }
        Some(_) => say("done"),
    });
    let mut command = user.command(&model, &JSON_TASK);
    let low = Rlimit { current: Some(64), ..getrlimit(Resource::Nofile) };
    // SAFETY: between fork and exec, the closure only makes one system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, low)?)) };
    let requests = Running::new(&mut command, model).finish().ok().model.requests();
    let results = requests.iter().map(|request| request.texts("tool")).filter(|results| results.len() == 1);
    assert_eq!(Vec::from_iter(results.flatten()), ["ran\n"; CHILDREN]);
}

#[test]
fn json_survives_a_non_blocking_pipe_whose_reader_waits_for_the_work_to_be_done() {
    let user = User::new();
    let (reader, writer) = std::io::pipe().unwrap();
    rustix::fs::fcntl_setfl(&writer, rustix::fs::OFlags::NONBLOCK).unwrap();
    let answer = "x".repeat(300_000);
    let model = Model::new([bash(&format!("touch done # {}", &answer[..100_000])), say(&answer)]);
    let running = Running::new(user.command(&model, &JSON_TASK).stdout(writer), model);
    wait_for("the command", || user.ws.join("done").exists());
    let lines = Captured::new(Some(reader)).whole();
    running.finish().ok();
    let lines = Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.last().unwrap()["text"] == answer);
    assert!(lines[..lines.len() - 1].iter().zip(0..).all(|(line, seq)| line["seq"] == seq));
}

#[test]
fn output_that_cannot_be_written_is_a_failure_and_stops_the_run() {
    let user = User::new();
    let model = Model::new([Reply::raw("").then(Then::Stall)]);
    let run = Running::new(user.command(&model, &JSON_TASK).stdout(File::create("/dev/full").unwrap()), model).finish();
    assert_eq!(run.exits(1).err.matches("can't write to stdout").count(), 1);
}

#[test]
fn a_command_that_ended_while_dsh_was_suspended_did_not_time_out() {
    let user = User::new();
    let command = "touch began; until [ -e go ]; do sleep 0.01; done; echo ran";
    let model = Model::new([call("bash", json!({"command": command, "timeoutMs": 3000})), say("ok")]);
    let running = user.start_task(&[], model);
    wait_for("the command", || user.ws.join("began").exists());
    running.signal(Signal::STOP);
    user.file("go", "");
    std::thread::sleep(std::time::Duration::from_millis(3200));
    running.signal(Signal::CONT);
    assert_eq!(running.finish().ok().results(), ["ran\n"]);
}

#[test]
fn a_session_stops_at_its_size_limit_after_a_warning_and_still_opens() {
    let user = User::new();
    let patch = user.patch(
        "- id: session-persistence-jsonl\n  config: {root: !!js dshHomePath('sessions'), maxSessionBytes: 200000}",
    );
    let run = user.task(&[&patch], vec![bash("seq 3000"); 20]).exits(1);
    assert_has(&run.err, &["start a new session soon", "SESSION_FULL", "--fork"]);
    assert_has(&user.task(&["--continue", &patch], []).exits(1).err, &["SESSION_FULL"]);
    user.task(&["--continue"], [say("ok")]).ok();
}

#[test]
fn the_skill_catalogue_and_a_subagents_answer_have_budgets() {
    let user = User::with_repository();
    for number in 0..200 {
        let description = "does a thing ".repeat(35);
        user.file(
            format!(".agents/skills/team/s{number}/SKILL.md"),
            format!("---\nname: s{number}\ndescription: {description}n{number}x\n---"),
        );
    }
    let model =
        Model::answering(|_, request| match (request.body.contains("the whole job"), request.texts("tool").len()) {
            (false, _) => say(&format!("start {} end", "long ".repeat(100_000))),
            (true, 0) => call("skill", json!({"name": "n150x"})),
            (true, 1) => call("subagent", json!({"description": "d", "prompt": "part"})),
            _ => say("ok"),
        });
    let run = user.start(model, &[&HEADLESS[..], &["the whole job"]].concat()).finish().ok();
    let texts = run.last_request().texts("user");
    let catalogue = texts.iter().find(|text| text.contains("The catalogue of skills")).unwrap();
    assert!(catalogue.len() < 17_000 && catalogue.contains("- s99: does a thing") && run.err.contains("200 skills"));
    assert_has(&run.results()[0], &["these mention it: s150"]);
    assert_has(texts.last().unwrap(), &["start long", "/spill/", "long  end"]);
    assert!(texts.last().unwrap().len() <= 32_000);
}
