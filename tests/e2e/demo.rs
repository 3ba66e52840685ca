//! The replayed model, and the demo that it plays.

use crate::support::*;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/demo");

fn replay_patch(user: &User, log: &Path) -> String {
    user.patch(&format!(
        "- insert:
    - id: llm-replay
      name: '@deepseek-ai/dsh-llm-replay'
      config: {{file: {log:?}, provider: again}}
      grants: {{fs: [{{path: {log:?}, access: read}}], call: [llm/registry]}}
- {{id: agent-default-model, config: {{provider: again, model: any}}}}"
    ))
}

#[test]
fn the_demo_fixes_its_failing_test_without_a_key() {
    let mut user = User::new();
    user.env.remove("DEEPSEEK_API_KEY");
    for name in ["stats.py", "test_stats.py"] {
        user.file(name, fs::read(format!("{DEMO}/project/{name}")).unwrap());
    }
    let tests_pass = || {
        Command::new("python3").args(["-B", "-m", "unittest"]).current_dir(&user.ws).output().unwrap().status.success()
    };
    assert!(!tests_pass());

    let run = user.task(&[&format!("--patch={DEMO}/replay.yml")], []).ok();
    assert!(tests_pass());
    assert_has(&run.out, &["All 3 tests pass"]);
    assert_has(&run.err, &["the model is replayed"]);
    assert!(run.model.requests().is_empty());
    let results = user.logged_data("tool/result");
    assert_has(&results[0].to_string(), &["FAILED (failures=1)"]);
    assert_has(&results[3].to_string(), &["Ran 3 tests", "OK"]);
}

/// The bundled plugins of these rows and of the groups among them, unless they are disabled.
fn bundled_plugins(rows: &Value) -> BTreeSet<String> {
    let of_row = |row: &Value| match row["name"].as_str().unwrap() {
        "cordis:group" => bundled_plugins(&row["config"]),
        name => name.strip_prefix("@deepseek-ai/dsh-").map(|name| name.replace('/', "-")).into_iter().collect(),
    };
    rows.as_array().unwrap().iter().filter(|row| row["disabled"] != true).flat_map(of_row).collect()
}

#[test]
fn the_demo_builds_the_plugins_that_it_loads() {
    let plugins = |profile| {
        let arguments = ["--profile", profile, &format!("--patch={DEMO}/replay.yml"), "--dump-config"];
        let dump = User::new().dsh(&arguments, []).ok().out.replace("!!js ", "");
        bundled_plugins(&dsh_config::parse_yaml(&dump, "the dump").unwrap())
    };
    let names = String::from_iter(plugins("headless").union(&plugins("tui")).map(|name| format!("{name}\n")));
    assert_generated(&format!("{DEMO}/plugins.txt"), &names, "demo");
}

#[test]
fn a_recorded_session_plays_back_with_its_failed_attempts() {
    let (recorder, player) = (User::new(), User::new());
    recorder.task(&[], [failure(500, "busy"), bash("echo made > file"), say("recorded")]).ok();
    let log = player.file("../outside/log", fs::read(&recorder.session_logs()[0]).unwrap());

    assert_eq!(player.task(&[&replay_patch(&player, &log)], []).ok().out, "recorded\n");
    assert_eq!(fs::read_to_string(player.ws.join("file")).unwrap(), "made\n");
    assert_eq!(player.logged_data("llm/retry").len(), 1);
}

#[test]
fn a_log_that_runs_out_or_is_no_log_says_so() {
    let demo = fs::read_to_string(format!("{DEMO}/session.jsonl")).unwrap();
    let first_reply: String = demo.split_inclusive('\n').take(3).collect();
    for (content, message) in [
        (first_reply.as_bytes(), "has no reply 2"),
        (b"{}\n", "line 1: not an event"),
        (b"", "holds no reply"),
        (b"\x28\xb5\x2f\xfd\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", "damaged at byte 0"),
    ] {
        let user = User::new();
        let run = user.task(&[&replay_patch(&user, &user.file("log", content))], []).exits(1);
        assert_has(&run.err, &["ws/log", message]);
    }
}
