//! `glob` and `grep`.

use crate::files::expect;
use crate::support::*;
use std::fs::File;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

const SKIPPED: &str = "\n\nNot searched:\nIgnored by git (set include_ignored to search them): target/\n\
    Links, which are followed only if path or pattern starts with them: link/";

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
        (json!({"pattern": "*.rs"}), "src/deep/a.rs\nb.rs\n.hidden/d.rs"),
        (json!({"pattern": "*.rs", "include_ignored": true}), "src/deep/a.rs\nb.rs\ntarget/c.rs\n.hidden/d.rs"),
        (json!({"pattern": "target/*.rs"}), "target/c.rs"),
        (json!({"pattern": "link/*.rs"}), "link/f.rs"),
        (json!({"pattern": "./li*"}), "link/"),
        (json!({"pattern": "./*.{rs,txt}"}), "b.rs\nnotes.txt"),
        (json!({"pattern": "deep/*", "path": "src/"}), "src/deep/a.rs"),
        (json!({"pattern": user.ws.join("src/**/*.rs")}), "src/deep/a.rs"),
        (json!({"pattern": "../outside/*"}), "../outside/f.rs"),
        (json!({"pattern": "*", "path": "link"}), "link/f.rs"),
        (json!({"pattern": "deep"}), "src/deep/"),
        (json!({"pattern": "none/*"}), "No files found: there is no folder none"),
        (json!({"pattern": "c.rs"}), &format!("No files found{SKIPPED}")),
    ];
    check(&user, "glob", &cases);
}

fn grep_skips_ignored_and_binary_files_unless_they_are_named() {
    let mut user = project();
    let config = user.file("../ripgreprc", "--hidden\n--no-ignore\n");
    user.set("RIPGREP_CONFIG_PATH", config.to_str().unwrap());
    let all = "Found 4 matches\n\n.hidden/d.rs\nLine 1: needle\n\nb.rs\nLine 1: needle caf\u{fffd}\n\nnotes.txt\nLine 1: needle\n\nsrc/deep/a.rs\nLine 2: needle";
    let cases = [
        (json!({"pattern": "need.e"}), all),
        (json!({"pattern": "(?i)^NEEDLE$", "include": "a.rs"}), "Found 1 match\n\nsrc/deep/a.rs\nLine 2: needle"),
        (json!({"pattern": "needle", "path": "target"}), "Found 1 match\n\ntarget/c.rs\nLine 1: needle"),
        (json!({"pattern": "needle", "path": ".hidden/d.rs"}), "Found 1 match\n\n.hidden/d.rs\nLine 1: needle"),
        (json!({"pattern": "needle", "include": ".hidden/*"}), "Found 1 match\n\n.hidden/d.rs\nLine 1: needle"),
        (json!({"pattern": "--files"}), &format!("No matches found{SKIPPED}\nBinary: binary")),
    ];
    check(&user, "grep", &cases);
}

fn grep_has_context_counts_and_matches_that_span_lines() {
    let user = User::new();
    user.file("a", "one\r\nTwo\r\nthree\r\nfour\r\ntwo\r\n");
    user.file("b", "two");
    user.file("min.js", format!("{}url='/v7';{}", "x;".repeat(400_000), "y;".repeat(400_000)));
    let around = format!(
        "Found 1 match\n\nmin.js\nLine 1: [line cut, from byte 799901] ...{}url='/v7';{}... [line cut]",
        "x;".repeat(50),
        "y;".repeat(145)
    );
    let cases = [
        (json!({"pattern": "Two", "context": 1}), "Found 1 match\n\na\nLine 1- one\nLine 2: Two\nLine 3- three"),
        (json!({"pattern": "two", "output_mode": "files_with_matches"}), "Found 2 matches in 2 files\n\na\nb"),
        (
            json!({"pattern": "two", "output_mode": "count", "ignore_case": true}),
            "Found 3 matches in 2 files\n\na: 2\nb: 1",
        ),
        (
            json!({"pattern": "Two\\nth.*?ur", "multiline": true}),
            "Found 3 matches\n\na\nLine 2: Two\nLine 3: three\nLine 4: four",
        ),
        (json!({"pattern": "url="}), &around),
    ];
    check(&user, "grep", &cases);
}

#[test]
fn a_search_covers_tracked_files_that_are_ignored_and_folders_with_brackets() {
    let user = User::new();
    for name in ["dist/tracked.js", "dist/built.js", "app/[id]/page.js", "app/excluded.js"] {
        user.file(name, "needle");
    }
    let setup =
        "git init -q && echo dist >.gitignore && echo excluded.js >.git/info/exclude && git add -f dist/tracked.js";
    assert!(Command::new("sh").args(["-c", setup]).current_dir(&user.ws).status().unwrap().success());
    let files = |include| json!({"pattern": "needle", "output_mode": "files_with_matches", "include": include});
    let cases = [
        (files("*.js"), "Found 2 matches in 2 files\n\napp/[id]/page.js\ndist/tracked.js"),
        (files("app/[id]/*"), "Found 1 match in 1 file\n\napp/[id]/page.js"),
    ];
    check(&user, "grep", &cases);
    check(&user, "glob", &[(json!({"pattern": "app/[id]/*.js"}), "app/[id]/page.js")]);
}

fn a_bad_search_says_what_is_wrong() {
    let user = project();
    assert!(Command::new("mkfifo").arg(user.ws.join("src/.gitignore")).status().unwrap().success());
    let steps = [
        (call("grep", json!({"pattern": "f("})), "Error: unclosed group"),
        (call("grep", json!({"pattern": "a\nb"})), "Error: only a multiline match"),
        (call("grep", json!({"pattern": "a", "include": "*.a,*.b"})), "Error: braces"),
        (call("grep", json!({"pattern": "a", "path": "none"})), "Error: does not exist"),
        (call("grep", json!({"pattern": "a"})), "Error: src/.gitignore is a pipe"),
        (call("glob", json!({"pattern": "{a"})), "Error: unclosed"),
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
    grep_has_context_counts_and_matches_that_span_lines,
    grep_skips_ignored_and_binary_files_unless_they_are_named,
    a_bad_search_says_what_is_wrong,
    a_search_stops_at_its_limits,
);
