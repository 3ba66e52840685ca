//! Results that are too long to show.

use crate::files::expect;
use crate::support::*;
use crate::turns::turn_controller;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const SMALL_CAP: &str = "- id: spill-policy\n  config: {maxInlineBytes: 1000}\n";

fn saved_in(result: &str) -> PathBuf {
    let (_, rest) = result.rsplit_once(" in /").unwrap_or_else(|| panic!("no path in:\n{result}"));
    format!("/{}", rest.split_once(" for read").unwrap().0).into()
}

#[test]
fn a_long_result_is_saved_whole_for_its_session_alone() {
    let user = User::new();
    let model = Model::answering(|count, request| {
        let saved = || saved_in(&request.texts("tool")[0]);
        match count {
            0 => bash("seq 2000"),
            1 => call("read", json!({"file_path": saved()})),
            2 => call("grep", json!({"pattern": "^1000$", "path": saved()})),
            _ => say("done"),
        }
    });
    let results = user.start_task(&[&user.patch(SMALL_CAP)], model).finish().ok().results();
    assert!(results[0].len() <= 1000 && results[0].starts_with("1\n2\n") && results[0].contains("1999\n2000"));
    assert_has(&results[1], &["\n1000: 1000\n", "End of file"]);
    assert_has(&results[2], &["Line 1000: 1000"]);

    let saved = saved_in(&results[0]);
    assert!(saved.starts_with(user.home.join("spill")));
    assert_eq!([&saved, saved.parent().unwrap()].map(|path| path.metadata().unwrap().mode() & 0o777), [0o600, 0o700]);
    expect(&user, &[], [(call("read", json!({"file_path": saved})), "Error: hidden")]);
}

#[test]
fn nothing_is_made_until_it_is_needed() {
    let user = User::new();
    expect(&user, &[], [(bash("echo short"), "short")]);
    assert!(!user.home.join("spill").exists());
}

#[test]
fn a_short_result_is_saved_if_a_plugin_lengthens_it_or_the_cap_is_small() {
    let user = User::new();
    let patch = turn_controller(&user, json!({}), "");
    expect(&user, &[&patch], [(call("echo", json!({"text": "#lengthen"})), "Cut here")]);
    expect(&user, &[&user.patch(SMALL_CAP)], [(bash("seq 500"), "Cut here")]);
}

#[test]
fn a_result_that_cannot_be_saved_stays_whole() {
    let user = User::new();
    user.file("../home/spill", "a file where the folder should be");
    let run = user.task(&[&user.patch(SMALL_CAP)], [bash("seq 2000"), say("done")]).ok();
    assert_has(&run.results()[0], &["\n1000\n"]);
    assert_has(&run.err, &["could not be saved"]);
}

#[test]
fn a_capped_search_saves_its_full_list() {
    let user = User::new();
    (0..300).for_each(|number| _ = user.file(format!("{number:03}.txt"), "needle\n"));
    let glob = || call("glob", json!({"pattern": "*"}));
    let steps = [(glob(), "Showing 100 of 300 paths"), (call("grep", json!({"pattern": "needle"})), "the first 250")];
    let results = expect(&user, &[], steps);
    let [paths, lines] = [0, 1].map(|index| fs::read_to_string(saved_in(&results[index])).unwrap());
    assert_eq!([paths.lines().count(), lines.lines().count()], [300, 300]);
    assert!(lines.ends_with("299.txt:1:needle\n"));

    expect(&user, &[&user.patch("- id: spill-local\n  disabled: true\n")], [(glob(), "Narrow the search")]);
}

#[test]
fn a_relative_root_and_relative_grants_start_at_the_working_directory() {
    let user = User::new();
    user.file("src/a", "inside");
    user.file("b", "beside");
    let patch =
        "- {id: spill-local, config: {root: ./.spill}, grants: {provide: [spill, spill/removal], storage: [.spill]}}
- {id: fs-sandbox, grants: {provide: [fs], fs: [{path: src, access: read}]}}\n";
    let read = |path| call("read", json!({"file_path": path}));
    let steps = [(bash("seq 2000"), "Cut here"), (read("src/a"), "inside"), (read("b"), "Error: grants.fs")];
    let results = expect(&user, &[&user.patch(SMALL_CAP), &user.patch(patch)], steps);
    assert!(saved_in(&results[0]).starts_with(user.ws.join(".spill")));
}

#[test]
fn long_command_output_is_saved_once_and_whole() {
    let user = User::new();
    let results = expect(&user, &[], [(bash("seq 100000; seq 100000 >&2"), "100000\n[output truncated")]);
    assert_lacks(&results[0], "Cut here");
    let paths = results[0].lines().filter_map(|line| line.split_once("full output: ")?.1.strip_suffix(']'));
    assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap().lines().count()).collect::<Vec<_>>(), [100_000; 2]);
}

#[test]
fn old_spill_files_and_temp_folders_are_removed() {
    let user = User::new();
    let [old_spill, new_spill, old_temp, new_temp] =
        ["spill/a/out-0123456789abcdef.txt", "spill/b/out-0123456789abcdef.txt", "tmp/a/file", "tmp/b/file"]
            .map(|name| user.file(user.home.join(name), "x"));
    for path in [&old_spill, old_temp.parent().unwrap()] {
        std::fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let model = Model::answering(move |count, _| {
        if count == 0 {
            return bash("seq 100000");
        }
        wait_for("the old files to go", || !old_spill.exists() && !old_temp.exists());
        say("ok")
    });
    user.start_task(&[], model).finish().ok();
    assert!(new_spill.exists() && new_temp.exists());
}
