//! What a person is shown of a run, while it goes on and afterwards.

use crate::files::{edit, read};
use crate::support::*;
use std::io::Write;

fn delegate(prompt: &str) -> (&'static str, Value) {
    ("subagent", json!({"description": "part", "prompt": prompt, "run_in_background": false}))
}

/// A run with a failed command, a timeout, and two subagents that each edit the file that their prompt names.
fn busy_model() -> Model {
    Model::answering(|_, request| match (request.texts("user").pop().unwrap().as_str(), request.texts("tool").len()) {
        ("go", 0) => bash("seq 40; exit 3"),
        ("go", 1) => call("bash", json!({"command": "sleep 999", "timeoutMs": 20})),
        ("go", 2) => calls(&[delegate("a.txt"), delegate("b.txt")]),
        (file, 0) => read(file),
        (file, 1) => edit(file, "old", &format!("new-{file}")),
        _ => say("done"),
    })
}

#[test]
fn exit_codes_timeouts_and_the_edits_of_subagents_stand_under_their_calls() {
    let user = User::new();
    ["a.txt", "b.txt"].iter().for_each(|name| _ = user.file(name, "old\n"));
    let progress = Terminal::start(&user, busy_model(), &[&HEADLESS[..], &["go"]].concat(), false).finish().ok().err;
    let expected = ["exit code 3", "timed out after 20ms", "-old", "+new-a.txt", "+new-b.txt"];
    assert_has(&progress, &expected);

    let id = user.dsh(&["sessions", "list"], []).ok().out.split('\t').next().unwrap().to_string();
    for arguments in [&["show", "--full"][..], &["export", "--format=markdown"], &["export", "--format=html"]] {
        let shown = user.dsh(&[&["sessions"], arguments, &[&id]].concat(), []).ok().out;
        assert_has(&shown, &expected);
        let order = [r#""prompt":"a.txt""#, "+new-a.txt", r#""prompt":"b.txt""#, "+new-b.txt"];
        assert!(order.map(|text| shown.find(text).expect(text)).is_sorted(), "{shown}");
    }
    assert_has(&user.dsh(&["sessions", "show", &id], []).ok().out, &["(exit code 3, ", "│ 40\n", "+new-b.txt"]);
}

#[test]
fn the_reason_for_a_refusal_reaches_the_model() {
    let user = User::new();
    let wider =
        json!({"command": "touch ran", "sandbox_permissions": "danger-full-access", "justification": "why not"});
    let model = Model::new([call("bash", wider), say("ok")]);
    let mut terminal = Terminal::start(&user, model, &[&HEADLESS[..], &["go"]].concat(), false);
    terminal.wait_for("[y/N]");
    terminal.press("no, use the staging folder\n");
    let told = terminal.finish().ok().last_request().texts("user").pop().unwrap();
    assert_eq!(told, "I refused that call of bash: use the staging folder");
    assert!(!user.ws.join("ran").exists());
}

#[test]
fn piped_input_that_is_not_read_is_named() {
    let user = User::new();
    for (input, flags, warnings) in [("+a line", &[][..], 1), ("", &[], 0), ("+a line", &["--stdin"], 0)] {
        let ((reader, mut writer), model) = (std::io::pipe().unwrap(), Model::new([say("ok")]));
        writer.write_all(input.as_bytes()).unwrap();
        drop(writer);
        let mut command = user.command(&model, &[&HEADLESS, flags, &["review this"]].concat());
        let run = Running::new(command.stdin(reader), model).finish().ok();
        assert_eq!(run.err.matches("add --stdin").count(), warnings, "{}", run.err);
    }
}
