//! `glob` and `grep`.

use crate::files::expect;
use crate::support::*;
use std::fs::File;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

/// Returns a user with a small project, in which each file is older than the next.
fn project() -> User {
    let user = User::new();
    let files: [(&str, &[u8]); 8] = [
        ("src/deep/a.rs", b"one\r\nneedle\r\n"),
        ("b.rs", b"needle caf\xe9\n"),
        ("target/c.rs", b"needle\n"),
        (".hidden/d.rs", b"needle\n"),
        (".git/e.rs", b"needle\n"),
        ("notes.txt", b"needle\n"),
        ("binary", b"needle\n\0"),
        (".gitignore", b"target/\n"),
    ];
    for ((name, content), age) in files.into_iter().zip(1..) {
        File::open(user.file(name, content)).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(age)).unwrap();
    }
    user.file("../outside/f.rs", "needle\n");
    symlink(&user.outside, user.ws.join("link")).unwrap();
    user
}

#[track_caller]
fn check(user: &User, tool: &str, cases: &[(Value, &str)]) {
    let step: Vec<_> = cases.iter().map(|(arguments, _)| (tool, arguments.clone())).collect();
    let results = user.task(&[], [calls(&step), say("done")]).ok().results();
    assert_eq!(results, cases.iter().map(|(_, expected)| *expected).collect::<Vec<_>>());
}

fn glob_lists_files_oldest_first() {
    let user = project();
    let cases = [
        (json!({"pattern": "*.rs"}), "src/deep/a.rs\nb.rs\ntarget/c.rs\n.hidden/d.rs"),
        (json!({"pattern": "./*.{rs,txt}"}), "b.rs\nnotes.txt"),
        (json!({"pattern": "deep/*", "path": "src/"}), "src/deep/a.rs"),
        (json!({"pattern": user.ws.join("src/**/*.rs")}), "src/deep/a.rs"),
        (json!({"pattern": "../outside/*"}), "../outside/f.rs"),
        (json!({"pattern": "*", "path": "link"}), "link/f.rs"),
        (json!({"pattern": "deep"}), "No files found"),
    ];
    check(&user, "glob", &cases);
}

fn grep_skips_hidden_ignored_and_binary_files_unless_they_are_named() {
    let mut user = project();
    let config = user.file("../ripgreprc", "--hidden\n--no-ignore\n");
    user.set("RIPGREP_CONFIG_PATH", config.to_str().unwrap());
    let all = "Found 3 matches\n\nb.rs\nLine 1: needle caf\u{fffd}\n\nnotes.txt\nLine 1: needle\n\nsrc/deep/a.rs\nLine 2: needle";
    let cases = [
        (json!({"pattern": "need.e"}), all),
        (json!({"pattern": "(?i)^NEEDLE$", "include": "*.rs"}), "Found 1 match\n\nsrc/deep/a.rs\nLine 2: needle"),
        (json!({"pattern": "needle", "path": "target"}), "Found 1 match\n\ntarget/c.rs\nLine 1: needle"),
        (json!({"pattern": "needle", "path": ".hidden/d.rs"}), "Found 1 match\n\n.hidden/d.rs\nLine 1: needle"),
        (json!({"pattern": "needle", "include": ".hidden/*"}), "Found 1 match\n\n.hidden/d.rs\nLine 1: needle"),
        (json!({"pattern": "--files"}), "No matches found"),
    ];
    check(&user, "grep", &cases);
}

fn a_bad_search_says_what_is_wrong() {
    let user = project();
    assert!(Command::new("mkfifo").arg(user.ws.join("src/.gitignore")).status().unwrap().success());
    let steps = [
        (call("grep", json!({"pattern": "f("})), "Error: unclosed group"),
        (call("grep", json!({"pattern": "a\nb"})), "Error: within one line"),
        (call("grep", json!({"pattern": "a", "include": "*.a,*.b"})), "Error: braces"),
        (call("grep", json!({"pattern": "a", "path": "none"})), "Error: does not exist"),
        (call("grep", json!({"pattern": "a"})), "Error: src/.gitignore is a pipe"),
        (call("glob", json!({"pattern": "[a"})), "Error: unclosed"),
        (call("glob", json!({"pattern": "*", "path": "b.rs"})), "Error: needs a folder"),
    ];
    expect(&user, &[], steps);
}

fn a_search_stops_at_its_limits() {
    let user = User::new();
    user.file("many", "needle\n".repeat(50_000));
    let grep = || call("grep", json!({"pattern": "needle"}));
    expect(&user, &[], [(grep(), "Found 10000 matches and stopped")]);

    user.file("slow", "hay\n".repeat(20_000_000));
    let short_timeout = user.patch("- id: tool-fs-search\n  config: {timeoutMs: 1}\n");
    expect(&user, &[&short_timeout], [(call("grep", json!({"pattern": "absent"})), "Error: timed out")]);
}

here_and_over_ssh!(
    glob_lists_files_oldest_first,
    grep_skips_hidden_ignored_and_binary_files_unless_they_are_named,
    a_bad_search_says_what_is_wrong,
    a_search_stops_at_its_limits,
);
