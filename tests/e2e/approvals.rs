//! Asking for one host, one path or one command, and remembering the answer.

use crate::allowed_hosts::Site;
use crate::support::*;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;

fn needing(entry: &str, command: &str) -> Reply {
    call("bash", json!({"command": command, "sandbox_allow": [entry], "justification": "the task needs it"}))
}

fn unconfined(command: &str) -> Reply {
    call("bash", json!({"command": command, "sandbox_permissions": "danger-full-access", "justification": "j"}))
}

fn start(user: &User, flags: &[&str], steps: impl IntoIterator<Item = Reply>) -> Terminal {
    let model = Model::new(steps.into_iter().chain([say("ok")]));
    Terminal::start(user, model, &[&HEADLESS, flags, &["do the task"]].concat(), false)
}

/// Runs the steps on a terminal, where exactly these answers must be asked for.
#[track_caller]
pub fn answering(user: &User, flags: &[&str], steps: impl IntoIterator<Item = Reply>, answers: &[&str]) -> Run {
    let mut terminal = start(user, flags, steps);
    for (earlier, answer) in answers.iter().enumerate() {
        terminal.wait_until(|screen| screen.matches("[y/N]").count() > earlier);
        terminal.press(&format!("{answer}\n"));
    }
    terminal.finish().ok()
}

/// The results of a run in which nobody can be asked.
fn unattended(user: &User, flags: &[&str], steps: impl IntoIterator<Item = Reply>) -> Vec<String> {
    user.task(flags, steps.into_iter().chain([say("ok")])).ok().results()
}

fn remembered(user: &User) -> Vec<Value> {
    let listing = user.dsh(&["permissions", "list", "--json"], []).ok().out;
    listing.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_host_is_open_for_as_long_as_the_answer_says() {
    // Whether it is open to the call that asked, the next call, a resumed run, a new session, and another project.
    for (answer, expected) in [
        ("n", [false; 5]),
        ("y", [true, false, false, false, false]),
        ("s", [true, true, true, false, false]),
        ("a", [true, true, true, true, false]),
    ] {
        let (user, site) = (User::new(), Site::new());
        let connect = || bash(&site.connect());
        let first = answering(&user, &[], [needing(&site.host, &site.connect()), connect()], &[answer]);
        assert_has(&first.err, &[&format!("reach {}: the task needs it", site.host), "type s", "type a"]);
        let later = [&["--continue"][..], &[], &["--cwd", "../outside"]];
        let later = later.map(|flags| unattended(&user, flags, [connect()]).pop().unwrap());
        let reached = first.results().into_iter().chain(later).map(|result| result.contains("HTTP/1.1 200"));
        assert_eq!(Vec::from_iter(reached), expected, "{answer}");
    }
}

#[test]
fn parallel_fetches_from_one_host_share_a_lasting_answer() {
    let (user, site) = (User::new(), Site::new());
    let fetch = |path| ("web_fetch", json!({"url": format!("{}/{path}", site.server.url)}));
    let run = answering(&user, &[], [calls(&[fetch("a"), fetch("b")])], &["s"]);
    assert_eq!(run.results().concat().matches("from the site").count(), 2);
    let decided = user.logged_data("approval/decided");
    assert_eq!((&decided[0]["outcome"], &decided[0]["duration"]), (&json!("allowed-once"), &json!("session")));
    assert_eq!((&decided[0]["remembered"], &decided[1]["remembered"]), (&Value::Null, &json!(true)));
}

#[test]
fn plan_mode_may_ask_for_a_host_but_not_for_a_path() {
    let (user, site) = (User::new(), Site::new());
    let path = json!({"command": "touch ../outside/a", "sandbox_allow": [user.outside],
        "sandbox_permissions": "workspace-write", "justification": "j"});
    let steps = [call("web_fetch", json!({"url": site.server.url})), call("bash", path)];
    let results = answering(&user, &["--plan"], steps, &["y"]).results();
    assert_has(&results[0], &["from the site"]);
    assert_has(&results[1], &["Error: ", "plan mode"]);
}

#[test]
fn a_path_is_shown_and_opened_as_what_it_really_is() {
    let user = User::new();
    symlink(&user.outside, user.ws.join("harmless")).unwrap();
    let named = format!("{}/harmless", user.ws.display());
    let run = answering(&user, &[], [needing(&named, "touch harmless/a ../beside")], &["a"]);
    assert_has(&run.err, &[&format!("change {}: ", user.outside.display())]);
    assert_eq!(remembered(&user)[0]["subject"], json!(user.outside));
    unattended(&user, &[], [bash("touch ../outside/b")]);
    unattended(&user, &["--permission", "read-only"], [bash("touch ../outside/c")]);
    let made = ["outside/a", "outside/b", "outside/c", "beside"].map(|path| user.root.join(path).exists());
    assert_eq!(made, [true, true, false, false]);
}

#[test]
fn no_path_opens_the_home_or_a_credential_store() {
    let user = User::new();
    user.file("../.ssh/keys/id", "private");
    user.file(user.home.join("profiles/a"), "");
    symlink(user.home.join("profiles"), user.ws.join("link")).unwrap();
    unattended(&user, &[], []);
    let own_log = user.session_logs()[0].parent().unwrap().to_owned();
    let paths =
        [user.home.clone(), user.ws.join("link"), own_log, "~/.ssh".into(), "~/.ssh/keys".into(), "/tmp".into()];
    let steps = paths.iter().map(|path| needing(path.to_str().unwrap(), "touch ran"));
    for result in answering(&user, &["--continue"], steps, &[]).results() {
        assert_has(&result, &["Error: ", "can't be opened", "hidden"]);
    }

    // The folder that holds them can be opened, but they stay closed.
    let command = "touch ~/made; cat ~/.ssh/keys/id; touch $DSH_HOME/profiles/b";
    assert_lacks(&answering(&user, &[], [needing("~", command)], &["y"]).results()[0], "private");
    assert_eq!([user.root.join("made").exists(), user.home.join("profiles/b").exists()], [true, false]);
}

#[test]
fn a_remembered_path_lapses_when_a_link_takes_its_place() {
    let user = User::new();
    user.file(user.home.join("profiles/a"), "");
    answering(&user, &[], [needing("~/outside", "true")], &["a"]);
    fs::remove_dir(&user.outside).unwrap();
    symlink(user.home.join("profiles"), &user.outside).unwrap();
    unattended(&user, &[], [bash("touch ../outside/b")]);
    assert!(!user.home.join("profiles/b").exists());
}

#[test]
fn a_request_that_can_not_be_met_asks_nobody_and_says_why() {
    let user = User::new();
    let steps = [needing("https://a.test/b", "true"), needing("~/missing", "true"), needing("~/ws/src", "echo ran")];
    let results = answering(&user, &[], steps, &[]).results();
    assert_has(&results[0], &["Error: ", "sandbox_allow can't hold"]);
    assert_has(&results[1], &["Error: ", "does not exist"]);
    assert_eq!(results[2], "ran\n");
    let results = answering(&user, &["--permission", "read-only"], [needing("~/outside", "true")], &[]).results();
    assert_has(&results[0], &["Error: ", "workspace-write"]);
}

#[test]
fn a_file_tool_asks_for_its_file_and_no_more() {
    let user = User::new();
    let wider = json!({"file_path": "../outside/new/a", "content": "one", "sandbox_permissions": "danger-full-access",
        "justification": "j"});
    let write = |path| call("write", json!({"file_path": path, "content": "two"}));
    let steps = [call("write", wider), write("../outside/new/a"), write("../outside/new/b"), bash("echo ran")];
    let run = answering(&user, &[], steps, &["s"]);
    assert_has(&run.err, &[&format!("change {}/new/a: ", user.outside.display())]);
    assert_eq!(fs::read_to_string(user.outside.join("new/a")).unwrap(), "two");
    assert_eq!((user.outside.join("new/b").exists(), run.results()[3].as_str()), (false, "ran\n"));
}

#[test]
fn full_access_is_remembered_for_the_very_same_command_only() {
    let user = User::new();
    let command = "echo x >> ../outside/a";
    answering(&user, &[], [unconfined(command)], &["a"]);
    let results = unattended(&user, &[], [unconfined(command), unconfined(&format!("{command}; true")), bash(command)]);
    assert_has(&results[1], &["nobody can be asked"]);
    assert_has(&unattended(&user, &["--permission", "read-only"], [unconfined(command)])[0], &["nobody can be asked"]);
    assert_eq!(fs::read_to_string(user.outside.join("a")).unwrap(), "x\nx\n");
}

#[test]
fn a_wider_mode_for_a_read_only_session_is_never_remembered() {
    let user = User::new();
    let run = answering(&user, &["--permission", "read-only"], [unconfined("touch a")], &["a"]);
    assert_lacks(&run.err, "type a");
    assert!(!user.ws.join("a").exists() && remembered(&user).is_empty());
}

#[test]
fn dsh_permissions_lists_and_removes_and_commands_can_not_reach_the_store() {
    let (user, site) = (User::new(), Site::new());
    assert_eq!(user.dsh(&["permissions"], []).ok().out, "Nothing is remembered.\n");
    let peek = bash("grep -r localhost $DSH_HOME/data; rm -rf $DSH_HOME/data; echo end");
    let steps = [needing(&site.host, "true"), unconfined("echo 'a\n\x1b[2J'"), needing("~/outside", "true"), peek];
    assert_lacks(&answering(&user, &[], steps, &["a", "a", "s"]).results()[3], &site.host);
    let listing = user.dsh(&["permissions", "list", "--here"], []).ok().out;
    assert_has(&listing, &[user.ws.to_str().unwrap(), &site.host, r"full-access  echo 'a\n\u{1b}[2J'", "(session "]);

    let all = remembered(&user);
    let id = all.iter().find(|entry| entry["kind"] == "host").unwrap()["id"].as_str().unwrap();
    assert_has(&user.dsh(&["permissions", "remove", id, "nothing"], []).exits(1).err, &["nothing"]);
    user.dsh(&["permissions", "remove"], []).exits(2);
    assert_has(&user.dsh(&["permissions", "remove", &id[..8]], []).ok().out, &["Removed", &site.host]);
    assert_lacks(&unattended(&user, &[], [bash(&site.connect())])[0], "HTTP/1.1 200");

    let session = all.iter().find_map(|entry| entry["sessionId"].as_str()).unwrap();
    user.dsh(&["sessions", "rm", session], []).ok();
    assert_eq!(Vec::from_iter(remembered(&user).iter().map(|entry| entry["kind"].clone())), ["full-access"]);
    user.dsh(&["permissions", "remove", "--here"], []).ok();
    assert!(remembered(&user).is_empty());
}

#[test]
fn runs_that_remember_at_the_same_time_lose_nothing() {
    let user = User::new();
    let mut terminals = Vec::from_iter((0..4).map(|n| start(&user, &[], [unconfined(&format!("echo {n}"))])));
    terminals.iter().for_each(|terminal| terminal.wait_for("[y/N]"));
    terminals.iter_mut().for_each(|terminal| terminal.press("a\n"));
    terminals.into_iter().for_each(|terminal| _ = terminal.finish().ok());
    assert_eq!(remembered(&user).len(), 4);
}

#[test]
fn a_damaged_entry_allows_nothing_and_is_named() {
    let user = User::new();
    answering(&user, &[], [needing("~/outside", "true")], &["a"]);
    let first = |folder: std::path::PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    fs::write(first(first(user.home.join("data/approval/permissions"))), "{").unwrap();
    let run = user.task(&[], [bash("touch ../outside/a"), say("ok")]).ok();
    assert_has(&run.err, &["a remembered permission is ignored"]);
    assert!(!user.outside.join("a").exists());
}

/// Speaks JSON-RPC with a profile. `reply` gets each message from dsh, and gives the next to send, or `None` to end.
fn converse(user: &User, profile: &str, first: Value, mut reply: impl FnMut(&Value) -> Option<Value>) {
    let model = Model::new([unconfined("touch ../outside/a"), say("ok")]);
    let mut command = user.command(&model, &["--profile", profile]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut next = Some(first);
    while let Some(mut message) = next {
        if !message.is_null() {
            message["jsonrpc"] = "2.0".into();
            writeln!(input, "{message}").unwrap();
        }
        next = reply(&serde_json::from_str(&output.next().unwrap().unwrap()).unwrap());
    }
    drop(input);
    output.for_each(drop);
    assert!(child.wait().unwrap().success() && user.outside.join("a").exists());
}

#[test]
fn an_editor_is_offered_the_lasting_answers() {
    let user = User::new();
    let first = json!({"id": "init", "method": "initialize", "params": {"protocolVersion": 1}});
    converse(&user, "acp", first, |message| {
        let session = &message["result"]["sessionId"];
        Some(match (message["method"].as_str(), message["id"].as_str()) {
            (Some("session/request_permission"), _) => {
                let options = message["params"]["options"].as_array().unwrap();
                let kinds = Vec::from_iter(options.iter().map(|option| option["kind"].clone()));
                assert_eq!(kinds, ["allow_once", "allow_always", "allow_always", "reject_once"]);
                let outcome = json!({"outcome": "selected", "optionId": options[2]["optionId"]});
                json!({"id": message["id"], "result": {"outcome": outcome}})
            }
            (None, Some("init")) => {
                json!({"id": "new", "method": "session/new", "params": {"cwd": user.ws, "mcpServers": []}})
            }
            (None, Some("new")) => json!({"id": "prompt", "method": "session/prompt",
                "params": {"sessionId": session, "prompt": [{"type": "text", "text": "go"}]}}),
            (None, Some("prompt")) => return None,
            _ => Value::Null,
        })
    });
    assert_eq!((&remembered(&user)[0]["project"], &remembered(&user)[0]["sessionId"]), (&json!(user.ws), &Value::Null));
}

#[test]
fn a_program_can_answer_with_a_duration_or_without() {
    for (answer, sessions) in
        [(json!({"allow": true}), &[][..]), (json!({"allow": true, "duration": "session"}), &["s1"])]
    {
        let user = User::new();
        let first = json!({"id": "init", "method": "initialize", "params": {"cwd": user.ws, "approvals": true}});
        converse(&user, "sdk", first, |message| {
            Some(match (message["method"].as_str(), message["id"].as_str()) {
                (Some("session/approve"), _) => {
                    assert_eq!(message["params"]["durations"], json!(["session", "project"]));
                    json!({"id": message["id"], "result": answer})
                }
                (None, Some("init")) => json!({"id": "prompt", "method": "session/prompt",
                    "params": {"sessionId": "s1", "contentBlocks": [{"type": "text", "text": "go"}]}}),
                _ if message["params"]["event"]["type"] == "turn/end" => return None,
                _ => Value::Null,
            })
        });
        assert_eq!(Vec::from_iter(remembered(&user).iter().map(|entry| entry["sessionId"].clone())), sessions);
    }
}
