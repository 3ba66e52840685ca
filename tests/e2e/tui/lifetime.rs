use super::*;
use rustix::process::Signal;

#[test]
fn without_a_terminal_it_points_to_dsh_run_which_loads_none_of_it() {
    let mut user = user();
    assert_has(&user.dsh(&["task"], []).exits(2).err, &["stdin is not a terminal", "dsh run"]);
    let run = user.dsh(&["run", "-v", "task"], [say("hello")]).ok();
    assert_eq!(run.out, "hello\n");
    assert!(run.err.contains("agent-loop: ") && !run.err.contains("tui: "), "{}", run.err);

    let mut dumb = start(user.set("TERM", "dumb"), &[], []);
    assert_eq!(dumb.exit_code(), 2);
    assert_has(&dumb.text(), &["TERM is `dumb`", "dsh run"]);
    assert_lacks(&dumb.display().written, "\x1b");
}

#[test]
fn every_way_out_restores_the_terminal_and_keeps_the_turn() {
    for (signal, code) in [(None, 0), (Some(Signal::TERM), 143), (Some(Signal::HUP), 129), (Some(Signal::USR1), 138)] {
        let user = user();
        let mut terminal = start(&user, &["go"], [stalled("Half a reply")]);
        terminal.wait_for("Half a reply");
        match signal {
            Some(signal) => {
                terminal.press("\x0f");
                terminal.wait_for("q closes");
                terminal.running.signal(signal);
            }
            None => terminal.press("\x04"),
        }
        assert_eq!(terminal.exit_code(), code, "{}", terminal.text());
        terminal.assert_restored();
        if signal != Some(Signal::USR1) {
            let text = terminal.text();
            assert!(text.contains("Half a reply\n\nTo go on: ") && !text.contains("warning"), "{text}");
            assert_eq!(user.logged_data("turn/end").len(), 1);
        }
    }
}

#[test]
fn a_plugin_that_dies_gives_the_terminal_back() {
    let user = user();
    let mut terminal = start(&user, &[&user.patch("- {id: tui, limits: {memoryMb: 8}}")], []);
    terminal.wait_for("deepseek-");
    let keyboard = terminal.keyboard();
    std::thread::spawn(move || {
        std::io::Write::write_all(&mut &keyboard, format!("\x1b[200~{}", "x".repeat(9 << 20)).as_bytes())
    });
    assert_eq!(terminal.exit_code(), 1);
    terminal.assert_restored();
    assert_has(&terminal.display().written, &["row \"tui\"", "limits.memoryMb"]);
}

#[test]
fn ctrl_z_gives_the_shell_its_terminal_and_fg_the_draft() {
    let user = user();
    let line = r#"set -m; "$0"; echo "stopped with $(stty -a | grep -o -- '-*icanon')"; read -r; fg"#;
    let mut terminal = in_shell(&user, line, Model::new([say("Awake.")]), SIZE);
    terminal.wait_for("deepseek-");
    terminal.press("a draft\x1a");
    assert_lacks(&terminal.wait_for("stopped with icanon"), "a draft");
    terminal.assert_restored();
    terminal.press("\n");
    terminal.wait_for("› a draft");
    terminal.press("\r");
    assert_eq!(terminal.settle("Awake.").matches("a draft").count(), 1);
    terminal.quit();
}

#[test]
fn warnings_and_a_failed_editor_show_in_the_conversation() {
    let mut user = user();
    let patch = user.patch("- insert: [{id: extra, name: ./missing.wasm, optional: true}]");
    let mut terminal = start(user.set("EDITOR", "no-such-editor"), &[&patch], []);
    terminal.wait_for("! warning: skipping");
    terminal.press("kept\x07");
    assert_has(&terminal.wait_for("there is no editor `no-such-editor`"), &["› kept"]);
    terminal.quit();
}
