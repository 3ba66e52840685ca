//! The arguments of tool calls, as models and their servers really send them.

use crate::files::{expect, read, write};
use crate::support::*;
use std::fs;

#[test]
fn an_unknown_argument_runs_nothing_and_the_nearest_is_named() {
    let user = User::new();
    let kept = user.file("notes.txt", "keep");
    let todos = json!([{"content": "a", "state": "pending"}]);
    let steps = [
        (call("bash", json!({"command": "rm *.txt", "cwd": "build"})), "Error: Did you mean `workdir`?"),
        (call("read", json!({"path": "notes.txt"})), "Error: Did you mean `file_path`?"),
        (call("grep", json!({"pattern": "a", "-i": true})), "Error: Did you mean `ignore_case`?"),
        (call("todo_write", json!({"todos": todos})), "Error: Did you mean `status`?"),
        (call("bash", json!({"command": "echo ran", "cwd": null})), "ran"),
    ];
    expect(&user, &[], steps);
    assert!(kept.exists());
}

#[test]
fn values_sent_as_strings_are_taken_and_text_stays_text() {
    let user = User::new();
    let file = user.file("a", "1\n1\nx\n");
    let edit = json!({"file_path": "a", "old_string": "1", "new_string": "true", "replace_all": "True"});
    let steps = [
        (call("read", json!({"file_path": "a", "offset": "3", "limit": "1"})), "3: x"),
        (call("edit", edit), "in 2 places"),
        (call("todo_write", json!({"todos": r#"[{"content": "7", "status": "pending"}]"#})), "1 pending"),
        (call("read", json!({"file_path": "a", "limit": "many"})), "Error: `limit` must be of type integer"),
    ];
    expect(&user, &[], steps);
    assert_eq!(fs::read_to_string(file).unwrap(), "true\ntrue\nx\n");
}

#[test]
fn a_tilde_is_the_home_folder_in_every_tool() {
    let user = User::new();
    user.file("../outside/a.txt", "found");
    let steps = [
        (read("~/outside/a.txt"), "1: found"),
        (call("glob", json!({"pattern": "~/outside/*.txt"})), "outside/a.txt"),
        (call("grep", json!({"pattern": "f", "path": "~/outside"})), "Line 1: found"),
        (call("bash", json!({"command": "cat a.txt", "workdir": "~/outside"})), "found"),
        (write("~/.config/app.ini", "x"), "Error: outside the workspace"),
        (write("~/ws/~backup", "x"), "Created"),
    ];
    expect(&user, &[], steps);
    assert!(!user.ws.join("~").exists() && user.ws.join("~backup").exists());
}

#[test]
fn a_missing_file_is_answered_with_the_names_that_look_like_it() {
    let user = User::new();
    user.file("Shots/9.41\u{202f}AM.txt", "x");
    let steps =
        [(read("Shots/9.41 AM.txt"), r#"Error: "9.41\u202fAM.txt""#), (read("shots/a"), r#"Error: has "Shots""#)];
    expect(&user, &[], steps);
}
