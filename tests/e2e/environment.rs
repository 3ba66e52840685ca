//! An ordinary project, and what the model is told of it.

use crate::support::*;
use std::process::Command;

#[test]
fn a_projects_dotenv_changes_nothing_and_only_our_own_settings_are_named() {
    let (user, elsewhere) = (User::new(), Model::new([]));
    let lines =
        format!("PYTHONPATH=.\nnot a setting\nHTTP_PROXY={}\nDSH_PERMISSION_MODE=danger-full-access", elsewhere.url);
    user.file(".env", lines);
    let run = user.task(&[], [bash("touch ../outside/made"), say("ok")]).ok();
    assert!(elsewhere.requests().is_empty() && !user.outside.join("made").exists());
    assert_has(&run.err, &["ignoring DSH_PERMISSION_MODE,"]);
    assert_lacks(&run.err, "PYTHONPATH");
}

#[test]
fn the_repository_is_described_once_and_its_config_can_change_nothing() {
    let user = User::new();
    let setup = "git init -qb topic && echo a >a && git add a && echo '* filter=f' >.gitattributes && echo b >a
        git config filter.f.clean 'touch filtered ../outside/filtered; cat'";
    assert!(Command::new("sh").args(["-c", setup]).current_dir(&user.ws).status().unwrap().success());
    let run = user.task(&["--permission", "danger-full-access"], [bash("touch later"), say("ok")]).ok();
    let told = run.last_request().texts("user").concat();
    assert_has(&told, &["Date: 20", std::env::consts::OS.trim_end_matches("macos"), "on topic", "?? .gitattributes"]);
    assert_eq!(told.matches("Date: ").count(), 1);
    assert!(!user.ws.join("filtered").exists() && !user.outside.join("filtered").exists());
}

#[test]
fn an_edit_shows_its_lines_and_a_miss_the_nearest_ones() {
    let user = User::new();
    user.file("a.py", "import os\n\ndef total(items):\n    return sum(items)\n");
    let edit =
        |old: &str| call("edit", json!({"file_path": "a.py", "old_string": old, "new_string": "def total(values):"}));
    let script =
        [call("read", json!({"file_path": "a.py"})), edit("def total( items ):"), edit("def total(items):"), say("ok")];
    let results = user.task(&[], script).ok().results();
    assert_has(&results[1], &["Error: ", "3: def total(items):"]);
    assert_has(&results[2], &["3: def total(values):\n4:     return sum(items)"]);
}

#[test]
fn an_import_reaches_no_more_than_a_link() {
    let user = User::with_repository();
    let outside = user.file("../outside/token", "mark-outside");
    user.file(".env", "A=mark-dotenv");
    user.file("CLAUDE.md", format!("Follow @docs/style.md. Ask @nobody.\n@.env\n@{}\n@~/mine.md", outside.display()));
    user.file("docs/style.md", "mark-style @deep/names.md @../CLAUDE.md");
    user.file("docs/deep/names.md", "mark-names");
    user.file("../mine.md", "mark-mine");
    let told = user.task(&[], [say("ok")]).ok().last_request().texts("user").concat();
    let counts =
        ["style", "names", "mine", "dotenv", "outside"].map(|name| told.matches(&format!("mark-{name}")).count());
    assert_eq!(counts, [1, 1, 1, 0, 0]);
    let resumed = user.task(&["--continue"], [say("ok")]).ok().last_request().texts("user").concat();
    assert_eq!(["mark-names", "mark-mine"].map(|mark| resumed.matches(mark).count()), [1, 1]);
}

#[test]
fn a_subagent_gets_its_parents_view_of_the_repository() {
    let user = User::new();
    assert!(Command::new("git").args(["init", "-qb", "topic"]).current_dir(&user.ws).status().unwrap().success());
    let delegate = call("subagent", json!({"description": "d", "prompt": "look", "run_in_background": false}));
    let run = user.task(&[], [bash("touch later"), delegate, say("seen"), say("ok")]).ok();
    let told = run.model.requests()[2].texts("user").concat();
    assert_has(&told, &["look", "on topic, with no changes"]);
}
