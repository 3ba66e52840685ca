//! What undo does not cover is named, and never lost.

use super::{sessions, text, tree, turn};
use crate::commands::enter;
use crate::support::*;
use std::fs;
use std::time::Duration;

fn limit(user: &User, settings: &str) {
    user.file(user.home.join("settings.yaml"), format!("undo: {{{settings}}}"));
}

#[test]
fn a_file_past_the_size_limit_is_named_before_the_tool_runs() {
    let user = User::new();
    limit(&user, "maxFileMb: 1");
    user.file("big.bin", vec![7; 2 << 20]);
    user.file("small", "old");
    let run = turn(&user, &[], "echo new | tee big.bin > small");
    assert_has(&run.err, &["Undo does not cover files past the size limit", "big.bin"]);
    let types = Vec::from_iter(user.logged().into_iter().map(|event| event["type"].clone()));
    let position = |name: &str| types.iter().position(|found| found == name).unwrap();
    assert!(position("undo/warning") < position("tool/result"));

    assert_has(&sessions(&user, &["undo", "s"]).exits(1).err, &["which undo does not cover: big.bin"]);
    assert_eq!([text(&user, "big.bin"), text(&user, "small")], ["new\n", "old"]);
}

#[test]
fn files_that_come_out_of_an_ignored_folder_are_not_removed() {
    let user = User::new();
    _ = [(".gitignore", "data/\ncache/\n"), ("data/a", "a"), ("cache/b", "b")].map(|(name, it)| user.file(name, it));
    // The files must be older than the turn by more than a tick of their clock.
    std::thread::sleep(Duration::from_millis(50));
    turn(&user, &[], "echo cache/ > .gitignore; mv cache/b b");
    let run = sessions(&user, &["undo", "s"]).exits(1);
    assert_has(&run.err, &["does not cover: cache, data", "moved here from a place that undo does not cover: b"]);
    assert_eq!([".gitignore", "data/a", "b"].map(|name| text(&user, name)), ["data/\ncache/\n", "a", "b"]);
}

#[test]
fn a_turn_that_could_not_be_recorded_is_not_passed_over() {
    let user = User::new();
    turn(&user, &[], "touch a b c");
    limit(&user, "maxFiles: 2");
    assert_has(&turn(&user, &[], "touch d").err, &["Undo does not cover turn 2", "raise undo.maxFiles"]);
    assert_has(&sessions(&user, &["undo", "s"]).exits(1).err, &["Turn 2 is not covered"]);
    assert!(user.ws.join("a").exists());
    assert_has(&sessions(&user, &["undo", "s@0"]).exits(1).err, &["Turn 2 is not covered"]);
    assert_eq!(["a", "d"].map(|name| user.ws.join(name).exists()), [false, true]);
}

#[test]
fn a_store_that_cannot_be_written_is_named_and_the_tool_runs() {
    let user = User::new();
    user.file(user.home.join("undo"), "a file in the place of the folder");
    assert_has(&turn(&user, &[], "touch a").err, &["Undo does not cover turn 1"]);
    assert!(user.ws.join("a").exists());
}

#[test]
fn the_store_drops_its_oldest_records() {
    let user = User::new();
    limit(&user, "maxStoreMb: 1");
    for _ in 0..6 {
        turn(&user, &[], "head -c 100000 /dev/urandom > a");
    }
    let stored: usize = tree(&user.home.join("undo")).values().map(|(_, bytes)| bytes.len()).sum();
    assert!(stored <= 1 << 20, "{stored}");
    assert_has(&sessions(&user, &["diff", "s@1"]).exits(1).err, &["Turn 1 is not covered", "undo.maxStoreMb"]);
    assert_has(&sessions(&user, &["undo", "s"]).ok().out, &["restored a"]);
}

#[test]
fn in_the_home_folder_the_files_of_programs_and_of_dsh_are_left_out() {
    let mut user = User::new();
    user.ws = user.root.clone();
    _ = [".profile", "notes/a", ".config/app/state", ".ssh/id"].map(|name| user.file(name, "old"));
    let run = turn(&user, &["--permission=danger-full-access"], "echo new | tee .profile notes/a .config/app/state");
    assert_has(&run.err, &["Undo does not cover the folders that programs keep in your home"]);
    let undo = sessions(&user, &["undo", "s"]).ok();
    assert_eq!(undo.out.lines().skip(1).collect::<Vec<_>>(), ["  restored .profile", "  restored notes/a"]);
    assert_has(&undo.err, &["could also write anywhere"]);
    assert_eq!(text(&user, ".config/app/state"), "new\n");
}

#[test]
fn work_on_another_machine_is_not_covered() {
    let user = User::new();
    let (_sshd, mut config) = ssh::serve(&user);
    config["workspace"] = json!(user.outside);
    let run = turn(&user, &[&user.patch(&ssh::patch(config)), "--permission=danger-full-access"], "touch a");
    assert_has(&run.err, &["Undo does not cover turn 1", "another machine"]);
    assert_has(&sessions(&user, &["undo", "s"]).exits(1).err, &["Turn 1 is not covered", "another machine"]);
    fs::remove_file(user.outside.join("a")).unwrap();
}

#[test]
fn a_hidden_file_is_not_copied_and_a_secret_does_not_reach_the_log() {
    let user = User::new();
    user.file(user.home.join("settings.yaml"), "sandbox: {hide: [keys/private]}");
    user.file("keys/private", "hidden-7d1c");
    user.file("app/.env", "API_TOKEN=value-3e9a51\n");
    turn(&user, &[], "echo PORT=1 > app/.env");
    // A text this short is stored as it is.
    let stored = Vec::from_iter(tree(&user.home.join("undo")).into_values().flat_map(|(_, bytes)| bytes));
    assert_eq!(["value-3e9a51", "hidden-7d1c"].map(|it| String::from_utf8_lossy(&stored).contains(it)), [true, false]);

    assert_has(&enter(&user, &["--continue"], "/diff", []).ok().out, &["-API_TOKEN=[masked:API_TOKEN]"]);
    assert_lacks(&json!(user.logged()).to_string(), "value-3e9a51");
    assert_has(&sessions(&user, &["diff", "s"]).ok().out, &["-API_TOKEN=value-3e9a51"]);
    sessions(&user, &["undo", "s"]).ok();
    assert_eq!(text(&user, "app/.env"), "API_TOKEN=value-3e9a51\n");
}
