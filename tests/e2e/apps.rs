//! A profile of the user's can do all that the built-in ones do: commands, help, completions and a report on failure.

use crate::support::*;
use std::process::Command;

fn write_profile(user: &User, name: &str, declaration: Value) {
    let manifest = user.home.join("profiles").join(name).join("package.json");
    user.file(manifest, json!({"dsh": {"profile": declaration}}).to_string());
}

/// A user with the profile `mine`, whose app is the guest `notes-app`.
fn user_with_notes() -> User {
    let user = User::new();
    let folder = user.home.join("profiles/mine");
    user.file(folder.join("notes.wasm"), std::fs::read(guest("lab/notes-app")).unwrap());
    let grants = json!({"app": true, "console": true});
    let app = json!({"id": "notes", "name": "./notes.wasm", "restart": "never", "config": {"label": "plain"}, "grants": grants});
    user.file(folder.join("cordis.patch.yml"), insert(&[app]));
    user.file(folder.join("trash.yml"), "- {id: notes, config: {label: trash}}");
    let commands = json!([
        {"name": "notes", "usage": "add|list [OPTIONS]", "examples": ["add milk"]},
        {"name": "notes trash", "usage": "list", "layer": {"file": "trash.yml", "only": "notes"}},
    ]);
    write_profile(&user, "mine", json!({"app": {"plugin": "./notes.wasm", "name": "notes"}, "commands": commands}));
    user
}

#[test]
fn a_profile_adds_commands() {
    let user = user_with_notes();
    assert_eq!(user.dsh(&["notes", "add", "milk"], []).ok().out, "plain: add milk\n");
    assert_has(&user.dsh(&["notes", "--help"], []).ok().out, &["Keeps notes."]);

    let broken_row = user.patch("- insert: [{id: other, name: no-such-plugin}]");
    assert_has(&user.dsh(&["notes", "list", &broken_row], []).exits(1).err, &["no-such-plugin"]);
    assert_eq!(user.dsh(&["notes", "trash", "list", &broken_row], []).ok().out, "trash: list\n");
}

#[test]
fn a_command_does_not_capture_the_first_word_of_a_task() {
    let run = user_with_notes().dsh(&["notes", "are", "missing", "--profile", "headless"], [say("ok")]).ok();
    assert_eq!(run.last_request().texts("user").pop().unwrap(), "notes are missing");
}

#[test]
fn its_commands_and_flags_are_in_the_help_the_manual_and_the_completions() {
    let user = user_with_notes();
    assert_has(&user.dsh(&["--help"], []).ok().out, &["dsh notes add|list [OPTIONS]", "dsh notes add milk", "dsh web"]);
    assert_has(&user.dsh(&["man"], []).ok().out, &["DSH NOTES", r"\-\-notebook"]);

    let completions = user.dsh(&["completions", "bash"], []).ok();
    assert_eq!(completions.err, "");
    assert_lacks(&completions.out, "$(id)");
    let script = user.file("dsh.bash", completions.out);
    for (typed, completed) in [("--no", "--notebook\n"), ("l", "list\n"), ("t", "trash\n")] {
        let ask = r#". "$0"; COMP_WORDS=(dsh notes "$1") COMP_CWORD=2; _dsh dsh "$1" notes; echo "${COMPREPLY[@]}""#;
        let output = Command::new("bash").args(["-c", ask]).arg(&script).arg(typed).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), completed);
    }
}

#[test]
fn a_failed_start_ends_with_the_blank_report_of_its_app() {
    let user = user_with_notes();
    let typo = user.patch("- {id: notez, disabled: true}");
    for (arguments, exit_code, code) in [
        (&["notes", "list", "--summary", &typo][..], 1, "LAUNCHER"),
        (&["run", "--profile", "mine", "--summary", "--patch="], 2, "USAGE"),
    ] {
        let report: Value = serde_json::from_str(&user.dsh(arguments, []).exits(exit_code).out).unwrap();
        let fields = json!([report["type"], report["notes"], report["error"]["code"], report["exitCode"]]);
        assert_eq!(fields, json!(["summary", 0, code, exit_code]));
    }
    assert_eq!(user.dsh(&["notes", "list", "--json", &typo, "--", "--summary"], []).exits(1).out, "");
}

#[test]
fn a_built_in_profile_keeps_its_report_whatever_its_package_json_holds() {
    for manifest in [r#"{"dsh": {"profile": {"bundles": ["gone"]}}}"#, "{"] {
        let user = User::new();
        user.file(user.home.join("profiles/headless/package.json"), manifest);
        let report: Value = serde_json::from_str(&user.task(&["--json"], []).exits(1).out).unwrap();
        assert_eq!([&report["type"], &report["error"]["code"]], ["result", "LAUNCHER"]);
    }
}

#[test]
fn the_graph_starts_an_app_with_its_idle_arguments() {
    assert_eq!(user_with_notes().dsh(&["plugin", "graph", "--profile", "mine"], []).ok().out, "notes\n");
}

#[test]
fn a_faulty_declaration_is_named_and_spoils_nothing_else() {
    let user = user_with_notes();
    let names = json!([{"name": "web"}, {"name": "doctor"}, {"name": "notes old"}, {"name": "a;b"}]);
    write_profile(&user, "names", json!({"commands": names}));
    write_profile(&user, "typo", json!({"commands": [{"name": "x", "usgae": ""}]}));
    let run = user.dsh(&["notes", "old"], []).ok();
    assert_eq!(run.out, "plain: old\n");
    assert_has(
        &run.err,
        &[
            "the profile web has `dsh web`",
            "`dsh doctor` is built in",
            "the profile mine has `dsh notes`",
            "\"a;b\": use words of letters",
            "typo/package.json: dsh.profile: unknown field `usgae`",
        ],
    );
    assert_eq!(user.task(&[], [say("ok")]).ok().err, "");

    let app = json!({"plugin": "../mine/notes.wasm", "name": "nots"});
    write_profile(&user, "wrong", json!({"app": app, "commands": [{"name": "wrong", "usage": ""}]}));
    let message = ["can't read the app \"nots\"", "its manifest has only notes"];
    assert_has(&user.dsh(&["man"], []).ok().err, &message);
    assert_has(&user.dsh(&["doctor", "--profile", "wrong"], []).out, &message);
}
